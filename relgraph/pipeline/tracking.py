"""Tracking or detecting in a source, into a folder of results."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from relgraph.data.boxfile import write_detections, write_tracks
from relgraph.data.images import IMAGE_SUFFIXES, list_files
from relgraph.data.result_info import ResultInfo
from relgraph.data.sequence import BOX_SUFFIXES, DETECTIONS_FILE, TRUTH_FILE, Sequence, open_sequences, sequence_folders
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.files import scratch_folder
from relgraph.pipeline.config import TRACKING_KEYS, key_of, load_config, refuse_others
from relgraph.pipeline.detections import detection_files, with_detections
from relgraph.pipeline.outputs import OutputFolder
from relgraph.pipeline.parts import Pipeline
from relgraph.pipeline.progress import Progress
from relgraph.tracking.run import read_frames
from relgraph.tracking.stream import Counters

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """What came of one sequence.

    Attributes:
        files: The box file, and the overlay if there is one.
        boxes: The tracks or detections.
        info: What the side file says of them.
        given: How many detections the tracker was given.
        dropped: How many of those had a NaN or no area.
        ignored: How many scored under ``tracker.min_score``.
    """

    files: list[Path]
    boxes: BoxTable
    info: ResultInfo
    given: int = 0
    dropped: int = 0
    ignored: int = 0


def track(
    source: str | Path,
    out: str | Path,
    overrides: Iterable[str] = (),
    frame_rate: float | None = None,
    render: bool = False,
    on_result: Callable[[Result], object] = bool,
) -> list[Result]:
    """Do what ``relgraph track`` does.

    Args:
        source: A video, a folder of images, a detections file, a sequence or a folder of sequences.
        out: The folder to write into.
        overrides: Settings, such as ``["tracker=sort"]``.
        frame_rate: Overrides the source's.
        render: Also write each sequence's overlay.
        on_result: Called with each sequence's result as soon as that is written.
    """
    source, overrides, results = Path(source), tuple(overrides), []
    sequences, build = open_sequences(source, frame_rate), cache(lambda *words: Pipeline(load_config(list(words))))
    named = "tracker" in map(key_of, overrides)
    general = build(*(word for word in overrides if named or not key_of(word).startswith("tracker.")))
    refuse_others(overrides, "track", TRACKING_KEYS)
    files = {file.stem: file for file in _box_files(source)} | detection_files(sequences, general.config["detections"])
    folder = OutputFolder(out, [*_inputs(source), *files.values()])
    for sequence in sequences:
        folder.check(sequence.name, video=render)

    plan: dict[Pipeline, list[Sequence]] = {}
    for sequence in with_detections(sequences, general.config["detections"]):
        regress = not named and sequence.detections is None and _suits_reltracktor(general.config["detector"])
        pipeline = build(*["tracker=reltracktor"] * regress, *overrides)
        pipeline.check(sequence)
        plan.setdefault(pipeline, []).append(sequence)
    for pipeline, sequences in plan.items():
        if render:
            _ = pipeline.model  # a mistake in it should not wait until the tracking is done
        _announce(pipeline, sequences, overrides if len(plan) == 1 else (), render)
        for batch in [[each] for each in sequences] if render else pipeline.batches(sequences):
            infos = (ResultInfo.read(files[each.name]) if each.name in files else None for each in batch)
            whole = [not info or info.complete for info in infos]
            for result in _track_batch(folder, pipeline, batch, render, whole):
                results.append(result)
                on_result(result)
    return results


def track_into(
    folder: OutputFolder,
    pipeline: Pipeline,
    sequence: Sequence,
    render: bool = False,
    caption: str = "",
    whole_input: bool = True,
) -> Result:
    """Track one sequence into a folder. Drawing takes a second pass, since groups are found with hindsight."""
    sequence = _with_class_names(sequence, pipeline)
    progress, drawn = Progress(sequence), True
    with scratch_folder(folder.path) as scratch:
        text, video = (scratch / f"{sequence.name}{suffix}" for suffix in (".txt", ".mp4"))
        tracks, counters = pipeline.track(sequence, progress.collect)
        if render and not progress.interrupted:
            drawn = _draw(video, pipeline, progress, tracks, caption)
        result = _keep(folder, text, pipeline, progress, tracks, counters, whole_input)
        if render and progress.interrupted:  # the tracks are safe by now, should the process be killed
            log.info("drawing the finished frames: press Ctrl-C again to stop")
            _draw(video, pipeline, progress, tracks, caption)
            folder.add_overlay(result.files[0], video, result.info)
    if progress.interrupted or not drawn:
        raise KeyboardInterrupt
    return result


def _track_batch(
    folder: OutputFolder, pipeline: Pipeline, batch: list[Sequence], render: bool, whole_inputs: list[bool]
) -> Iterator[Result]:
    if len(batch) == 1:
        yield track_into(folder, pipeline, batch[0], render, whole_input=whole_inputs[0])
        return
    passes = list(map(Progress, batch))
    tracked = pipeline.track_together(batch, [each.collect for each in passes])
    for (tracks, counters), progress, whole_input in zip(tracked, passes, whole_inputs, strict=True):
        with scratch_folder(folder.path) as scratch:
            text = scratch / f"{progress.sequence.name}.txt"
            yield _keep(folder, text, pipeline, progress, tracks, counters, whole_input)


def _keep(
    folder: OutputFolder,
    text: Path,
    pipeline: Pipeline,
    progress: Progress,
    tracks: BoxTable,
    counters: Counters,
    whole_input: bool,
) -> Result:
    """Write a sequence's tracks, and move them into the folder."""
    write_tracks(text, tracks)
    info = replace(progress.info(tracks, whole_input), online=pipeline.is_online)
    files, given = _publish(folder, text, info, progress.interrupted), counters.accepted + counters.dropped
    result = Result(files, tracks, info, given, counters.dropped, counters.ignored)
    if not (len(tracks) or progress.interrupted):
        log.warning("%s has no tracks: %s", progress.sequence.name, _why_empty(pipeline, progress.sequence, result))
    return result


def detect(
    source: str | Path,
    out: str | Path,
    overrides: Iterable[str] = (),
    frame_rate: float | None = None,
    on_result: Callable[[Result], object] = bool,
) -> list[Result]:
    """Do what ``relgraph detect`` does. The arguments are those of :func:`track`."""
    overrides, results = list(overrides), []
    pipeline = Pipeline(load_config(overrides))
    refuse_others(overrides, "detect", ("detector",))
    sequences, folder = open_sequences(source, frame_rate), OutputFolder(out, _inputs(Path(source)))
    for sequence in sequences:
        if sequence.footage is None:
            raise InputError(f"{sequence.name} has no images to find people in")
        folder.check(sequence.name, detections=True)
    for sequence in sequences:
        progress = Progress(_with_class_names(replace(sequence, detections=None), pipeline))
        found = progress.collect(read_frames(progress.sequence, pipeline.detector))
        with scratch_folder(folder.path) as scratch:
            text, info = scratch / f"{sequence.name}.txt", progress.info(found)
            write_detections(text, found)
            results.append(Result(_publish(folder, text, info, progress.interrupted), found, info))
        if progress.interrupted:
            raise KeyboardInterrupt
        on_result(results[-1])
    return results


def _box_files(source: Path) -> list[Path]:
    """The files of detections that a source is, or holds, outside any sequence's folder."""
    if source.is_file():
        return [source] if source.suffix.lower() in BOX_SUFFIXES else []
    return [] if sequence_folders(source) or list_files(source, IMAGE_SUFFIXES) else list_files(source, BOX_SUFFIXES)


def _inputs(source: Path) -> list[Path]:
    parts = (folder / part for folder in sequence_folders(source) for part in (DETECTIONS_FILE, TRUTH_FILE))
    return [source, *parts, *_box_files(source)]


def _suits_reltracktor(detector: dict[str, Any]) -> bool:
    """Whether a detector is the compact one or the user's own Faster R-CNN, for one class."""
    return "target" not in detector and detector["label"] is not None and not _is_coco(detector)


def _is_coco(detector: dict[str, Any]) -> bool:
    weights = detector.get("weights", "")
    return weights.startswith("coco_") and not Path(weights).exists()


def _with_class_names(sequence: Sequence, pipeline: Pipeline) -> Sequence:
    """Name the classes that one of COCO's detectors will find."""
    if sequence.detections is not None or not _is_coco(pipeline.config["detector"]):
        return sequence
    from relgraph.detection.classes import COCO_CLASSES

    return replace(sequence, class_names=dict(enumerate(COCO_CLASSES)))


def _announce(pipeline: Pipeline, sequences: list[Sequence], overrides: Iterable[str], render: bool) -> None:
    """Say what is about to run, and which overrides will do nothing."""
    model, detector = pipeline.config["model"], pipeline.config["detector"]
    private = any(sequence.detections is None for sequence in sequences)
    parts = {
        "model": (pipeline.needs_model or render) and (model["weights"] or model["name"]),
        "linker": pipeline.config["offline"] and pipeline.config["linker"]["model"],
        "detector": (private or pipeline.needs_images) and (detector.get("weights") or detector.get("target")),
    }
    used = "".join(f", {part} {name}" for part, name in parts.items() if name)
    log.info("tracker %s%s, on %s detections", pipeline.name, used, "its own" if private else "the given")
    remedies = {
        "model": "",
        "linker": ": add offline=true",
        "detector": " on given detections: add detections=private, or tracker=reltracktor",
    }
    for part in sorted(remedies.keys() & {key_of(override).partition(".")[0] for override in overrides}):
        if not parts[part]:
            log.warning("tracker=%s uses no %s%s", pipeline.name, part, remedies[part])


def _draw(video: Path, pipeline: Pipeline, progress: Progress, tracks: BoxTable, caption: str) -> bool:
    """Draw the frames that were tracked. Returns False after Ctrl-C, which takes nothing from the tracks."""
    try:
        from relgraph.pipeline.rendering import render
        from relgraph.relations import RelationObserver
        from relgraph.relations.groups import find_sequence_groups

        sequence, model = progress.sequence, pipeline.model
        # The paper's encoder reads the detector's features, which an observer does not have.
        edges = {"d_th": model.d_th if model.edges else 0} if pipeline.is_paper else {"model": model}
        observer = RelationObserver(sequence.frame_rate, sequence.image_size, groups=False, **edges)
        groups, length = find_sequence_groups(tracks, sequence), progress.frames if progress.interrupted else None
        return render(video, sequence, tracks, groups, observer, caption if pipeline.is_online else "offline", length)
    except KeyboardInterrupt:
        return False


def _publish(folder: OutputFolder, text: Path, info: ResultInfo, interrupted: bool) -> list[Path]:
    files = [file for file in folder.publish(text, info) if file.suffix != ".json"]
    if interrupted:
        log.warning("stopped after %d frames, which are kept in %s", len(info.frames), " and ".join(map(str, files)))
    elif not info.complete:
        log.warning("%s is partial, since the run that saved its detections was interrupted", files[0])
    return files


def _why_empty(pipeline: Pipeline, sequence: Sequence, result: Result) -> str:
    if not result.given:
        return "it has no detections" if sequence.detections is not None else "the detector was sure of nobody"
    if not (usable := result.given - result.dropped):
        return "no detection has finite numbers and an area"
    if result.ignored >= usable:
        return f"all its {usable:,} detections score under tracker.min_score"
    return f"its {usable:,} detections were too weak or too brief for the thresholds of tracker={pipeline.name}"
