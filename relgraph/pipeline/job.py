"""One job of ``relgraph run``: open the data, train, score, and keep the record."""

import inspect
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from hydra.utils import get_method

from relgraph.data.group_labels import groups_file
from relgraph.errors import InputError
from relgraph.pipeline.config import INPUT_PATHS, Config
from relgraph.pipeline.parts import Pipeline
from relgraph.pipeline.scoring import is_simulated, score
from relgraph.pipeline.settings import build, check_types
from relgraph.record import RECORD_FILE, Record, checksum, flatten, identity
from relgraph.tracking.settings import check_range
from relgraph.training.corpus import Corpus, open_corpus
from relgraph.training.loop import RESUME_FILE, WorkerDone, is_first_process

log = logging.getLogger(__name__)

JOBS = ("train", "evaluate", "train_and_evaluate", "train_detector", "train_groups", "train_linker")


def run_job(config: Config, folder: str | Path, cache: str | Path | None = None) -> Record:
    """Do a job in its folder, or go on with it, or find that it is done. Jobs may share a ``cache`` folder."""
    record, folder = Record(config), Path(folder)
    cache = Path(cache or config["cache"] or folder / "cache")
    folder.mkdir(parents=True, exist_ok=True)
    if not is_first_process():
        earlier = _earlier(record, folder)
        if "train" in config["job"] and not (earlier and earlier.status == "finished"):
            with suppress(WorkerDone):
                _train(config, _open_data(config), folder, cache)
        return record
    with FileLock(folder / ".lock"), _threads(config["threads"]):
        earlier = _earlier(record, folder)
        try:
            corpus = _open_data(config)
            # Its settings decide a simulated crowd, whose checksums differ from one processor to another.
            same_crowd = earlier.inputs if earlier and is_simulated(config) else None
            record.inputs = (same_crowd or corpus.describe()) | _file_checksums(config, corpus)
        except Exception as error:
            if earlier is None:  # data that is out of reach for now takes nothing from what was done with it
                _note_failure(record, folder, error)
            raise
        if earlier and earlier.inputs != record.inputs:
            log.warning("the data or weights have changed since %s was run: starting again", folder)
            (folder / RESUME_FILE).unlink(missing_ok=True)
        elif earlier and earlier.status == "finished":
            log.info("already finished")
            return earlier
        record.write(folder)
        try:
            record.result, record.status = _work(config, corpus, folder, cache), "finished"
        except Exception as error:
            _note_failure(record, folder, error)
            raise
        record.write(folder)
    return record


def _earlier(record: Record, folder: Path) -> Record | None:
    """The record of work that the folder holds already, which must be this job's."""
    earlier = Record.read(folder) if (folder / RECORD_FILE).exists() else None
    if earlier is None or (earlier.status != "finished" and not (folder / RESUME_FILE).exists()):
        return None
    old, new = identity(earlier.config), identity(record.config)
    if changed := sorted(key for key in old | new if json.dumps(old.get(key)) != json.dumps(new.get(key))):
        raise InputError(f"{folder} holds a run with another {changed[0]}: delete it, or set hydra.run.dir=FOLDER")
    return earlier


def _note_failure(record: Record, folder: Path, error: Exception) -> None:
    replace(record, status="failed", error=str(error) if isinstance(error, InputError) else repr(error)).write(folder)


@contextmanager
def _threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    check_range(1, threads=before if count is None else count)
    torch.set_num_threads(int(count or before))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _open_data(config: Config) -> Corpus:
    job, data = config["job"], config["data"]
    if job not in JOBS:
        raise InputError(f"job must be one of {', '.join(JOBS)}, not {job!r}")
    check_types(config)
    trains, scores = "train" in job, "evaluate" in job
    if is_simulated(config) and scores:
        corpus = build("relgraph.training.corpus.simulated_corpus", "data.simulated", data["simulated"])
    else:
        corpus = open_corpus(data["root"], data["validation"], data["split"], data["mix"], trains, scores)
    held = data["hold_out"] if isinstance(data["hold_out"], list) else [data["hold_out"]]
    return corpus.without(held) if trains else corpus


def _file_checksums(config: Config, corpus: Corpus) -> dict[str, str]:
    paths = {key: Path(value) for key, value in flatten(config).items() if key in INPUT_PATHS and value}
    if config["job"] == "train_groups":
        paths |= {f"groups of {sequence.name}": groups_file(sequence) for sequence in corpus.training}
    return {key: checksum([path.read_bytes()]) for key, path in paths.items() if path.is_file()}


def _work(config: Config, corpus: Corpus, folder: Path, cache: Path) -> dict[str, Any]:
    if "evaluate" not in config["job"]:
        return _train(config, corpus, folder, cache)
    pipeline, result = Pipeline(config), {}
    if "train" in config["job"] and pipeline.needs_model:
        result = _train(config, corpus, folder, cache, pipeline)
        pipeline.model = get_method(f"{pipeline.model_class}.load")(result["weights"])
    return result | score(pipeline, corpus.validation, folder, cache)


def _train(
    config: Config, corpus: Corpus, folder: Path, cache: Path, pipeline: Pipeline | None = None
) -> dict[str, Any]:
    """Train what the config names, and return the path of its weights and the schedule that it followed."""
    seed, settings = config["seed"], config["train"]
    if type(seed) is not int or not 0 <= seed < 2**32:
        raise InputError(f"seed must be a whole number from 0 to 2^32, not {seed!r}")

    def call(train: str, settings: Config, *parts: Any, **others: Any) -> dict[str, Any]:
        check_range(1, **{f"train.{name}": settings.get(name, 1) for name in ("steps", "batch_size")})
        check_range(0, **{f"train.{name}": settings.get(name, 0) for name in ("learning_rate", "fresh_episodes")})
        target, others = f"relgraph.training.{train}", others | {"seed": seed, "trainer": config["trainer"]}
        path = build(target, "train", settings, corpus.training, folder, *parts, **others)
        known = inspect.signature(get_method(target)).parameters  # for the record, what each null stood for
        defaults = {name: known[name].default for name in config["train"] if name in known}
        return {"weights": str(path), "schedule": defaults | settings}

    if config["job"] == "train_groups":
        return call("groups.train_groups", settings, corpus.shares)
    if config["job"] == "train_detector":
        if blind := [sequence.name for sequence in corpus.training if sequence.footage is None]:
            raise InputError(f"{blind[0]} has no images to train a detector on")
        return call("detector.train_detector", settings)
    pipeline = pipeline or Pipeline(config)
    settings = {name: value for name, value in settings.items() if value is not None}
    if pipeline.is_paper:
        if config["model"]["weights"]:
            raise InputError("the paper's model is trained from the detector's own head: leave model.weights out")
        features = None if config["cache"] is False else cache
        others = pipeline.model_settings() | {"cache": features, "device": config["device"]}
        return call("paper.train_paper", settings, pipeline.detector, **others)
    torch.manual_seed(seed)
    if config["job"] == "train_linker":
        return call("linking.train_linker", settings, pipeline.model, corpus.shares)
    if config["model"]["weights"]:
        model = pipeline.model.train()
    else:
        model = build(pipeline.model_class, "model", pipeline.model_settings())
    return call("relation.train_relation", settings, model, corpus.shares)
