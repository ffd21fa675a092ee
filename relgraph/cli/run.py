"""``relgraph run``: the Hydra application, for training and experiments."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from hydra.utils import to_absolute_path
from omegaconf import DictConfig, OmegaConf

from relgraph.errors import InputError, out_of_memory
from relgraph.evaluation.text import format_table
from relgraph.pipeline.config import INPUT_PATHS, SOURCES, explaining, key_of, options, plain, quote_paths
from relgraph.record import job_name

log = logging.getLogger(__name__)

SWEEP_FLAGS = ("-m", "--multirun")


def main(args: argparse.Namespace) -> int:
    """Run one job or a sweep. A failed job lets the others finish, and then fails the command."""
    arguments = sorted(quote_paths(args.arguments), key=lambda word: word not in SWEEP_FLAGS)  # Hydra wants them first
    only_jobs = not any(word.startswith("-") and word not in SWEEP_FLAGS for word in arguments)
    if only_jobs and "experiment" not in map(key_of, arguments):
        raise InputError(f"name what to run with experiment=NAME, one of {', '.join(options('experiment'))}")
    OmegaConf.register_new_resolver("job_name", _job_name, replace=True)
    try:
        with explaining(arguments), _command_line(arguments):
            hydra.main("pkg://relgraph.conf", "config", "1.3")(job)()
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def job(config: DictConfig) -> float | None:
    """Do one job, and return its HOTA for a sweeper to optimise."""
    from relgraph.pipeline.job import run_job

    run = HydraConfig.get()
    folder, is_sweep = Path(run.runtime.output_dir), run.mode == RunMode.MULTIRUN
    gc.collect()  # the last job's trainer is a cycle that holds all of its data
    _anchor_paths(config)
    cache = config.cache or Path(to_absolute_path(run.sweep.dir) if is_sweep else folder) / "cache"
    log.info("job folder: %s", folder)
    try:
        result = run_job(plain(config), folder, Path(cache)).result
    except Exception as error:
        expected = isinstance(error, InputError | OSError) or out_of_memory(error)
        reason = out_of_memory(error) or error
        log.error("error: %s", reason, exc_info=not expected)
        if not is_sweep:
            raise SystemExit(1) from None  # or Hydra would say it all again
        raise InputError(f"the sweep has failed jobs, the first in {folder}: {reason}") from None
    if "weights" in result:
        log.info("weights: %s", result["weights"])
    if "scores" not in result:
        return None
    rows = {"COMBINED": result["scores"]["COMBINED"]} if is_sweep else result["scores"]
    print(f"{'online' if result['online'] else 'offline'}, {result['data']} data\n{format_table(rows)}", flush=True)
    return rows["COMBINED"]["HOTA"]


def _anchor_paths(config: DictConfig) -> None:
    """Make paths absolute, from the folder in which the command was given."""
    for key in (*INPUT_PATHS, "cache"):
        value = OmegaConf.select(config, key)
        is_name = key.endswith((".weights", ".model")) and not os.path.isfile(to_absolute_path(str(value)))
        if value is not None and value is not False and not is_name and (key != "detections" or value not in SOURCES):
            OmegaConf.update(config, key, os.path.normpath(to_absolute_path(str(value))))


def _job_name(*, _root_: DictConfig) -> str:
    return job_name(plain(OmegaConf.masked_copy(_root_, [str(key) for key in _root_ if key != "hydra"])))


@contextmanager
def _command_line(arguments: list[str]) -> Iterator[None]:
    """Hand Hydra its arguments, have it raise its errors rather than print them, and take back its log handlers."""
    argv, environment, handlers = sys.argv, dict(os.environ), logging.root.handlers[:]
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = [argv[0], *arguments], "1"
    try:
        yield
    finally:
        sys.argv, logging.root.handlers = argv, handlers
        os.environ.clear()
        os.environ.update(environment)
