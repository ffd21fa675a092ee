"""Linking files of any tracker's tracks, into a folder of results."""

from collections.abc import Callable, Iterable
from pathlib import Path

from relgraph.data.boxfile import write_tracks
from relgraph.data.result_info import ResultInfo
from relgraph.data.table import BoxTable
from relgraph.files import scratch_folder
from relgraph.pipeline.config import load_config, refuse_others
from relgraph.pipeline.outputs import OutputFolder
from relgraph.pipeline.parts import Linker, Pipeline
from relgraph.pipeline.recordings import open_recording, recordings_in
from relgraph.pipeline.tracking import Result


def link(
    source: str | Path,
    out: str | Path,
    overrides: Iterable[str] = (),
    frame_rate: float | None = None,
    on_result: Callable[[Result], object] = bool,
) -> list[Result]:
    """Do what ``relgraph link`` does, to a file of tracks or a folder of them.

    The other arguments are those of :func:`~relgraph.pipeline.tracking.track`.
    """
    overrides, files, results = list(overrides), recordings_in(source), []
    pipeline, folder = Pipeline(load_config(overrides)), OutputFolder(out, files)
    refuse_others(overrides, "link", ("linker",))
    for file in files:
        folder.check(file.stem)
    for file in files:
        tracks, info = _linked(file, frame_rate, pipeline.linker)
        with scratch_folder(folder.path) as scratch:
            text = scratch / f"{file.stem}.txt"
            write_tracks(text, tracks)
            results.append(Result(folder.publish(text, info)[:1], tracks, info))
        on_result(results[-1])
    return results


def _linked(file: Path, frame_rate: float | None, linker: Linker) -> tuple[BoxTable, ResultInfo]:
    sequence, earlier = open_recording(file, frame_rate), ResultInfo.read(file)
    facts = sequence.frame_rate, sequence.frames, sequence.image_size, dict(sequence.class_names), sequence.times
    info = ResultInfo(*facts, complete=not earlier or earlier.complete, online=False)
    return linker(sequence.detections, sequence.frame_rate), info
