"""Relations and groups in files of tracks, into a folder."""

import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from tqdm import tqdm

from relgraph.data.result_info import INFO_SUFFIX
from relgraph.data.sequence import TRUTH_FILE, Sequence, sequence_folders
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.files import scratch_folder
from relgraph.pipeline.outputs import OutputFolder, has_rows
from relgraph.pipeline.recordings import GROUPS, RELATIONS, open_recording, own_images, recordings_in, video_in
from relgraph.relations import RelationObserver
from relgraph.relations.groups import find_sequence_groups

log = logging.getLogger(__name__)

OVERLAY = "relations.mp4"
FORMS = {  # each table's row and header
    RELATIONS: (re.compile(rb"\d+,-?\d+,-?\d+(,[\d.e+-]+){2}\n"), "frame,id,other,distance,importance\n"),
    GROUPS: (re.compile(rb"\d+,-?\d+,\d+,\d+\n"), "group,id,first_frame,last_frame\n"),
}


class Found(NamedTuple):
    """What came of one file of tracks."""

    tracks: BoxTable
    groups: pd.DataFrame
    files: list[Path]


class _Task(NamedTuple):
    tracks: Path
    video: Path | None
    out: Path


def find_all_relations(
    source: str | Path,
    out: str | Path,
    frame_rate: float | None = None,
    d_th: float | None = None,
    video: str | Path | None = None,
    render: bool = False,
    on_result: Callable[[Found], object] = bool,
) -> list[Found]:
    """Do what ``relgraph relations`` does.

    Args:
        source: A file of tracks, a sequence with ground truth, or a folder of either.
        out: The folder to write into. For a folder of sources, each gets its own folder in it.
        frame_rate: Overrides the source's.
        d_th: The longest edge; the model's by default.
        video: The footage of the tracks, or a folder that has it under each source's name.
        render: Also write the overlay.
        on_result: Called with each source's result as soon as that is written.
    """
    tasks, results = _tasks(Path(source), OutputFolder(out).path, None if video is None else Path(video)), []
    replaced = [_check_outputs(task, render) for task in tasks]
    for task, stale in zip(tasks, replaced, strict=True):
        results.append(_relate(task, frame_rate, d_th, render, stale))
        on_result(results[-1])
    return results


def find_relations(
    source: str | Path, out: str | Path, frame_rate: float | None = None, d_th: float | None = None
) -> tuple[BoxTable, pd.DataFrame]:
    """Write the two tables of one file of tracks or one sequence, and return the tracks and their groups."""
    if _is_collection(Path(source)):
        raise InputError(f"{source} is a folder of several sources: use find_all_relations")
    return find_all_relations(source, out, frame_rate, d_th)[0][:2]


def _is_collection(source: Path) -> bool:
    return source.is_dir() and not any(map(source.samefile, sequence_folders(source)))


def _tasks(source: Path, out: Path, video: Path | None) -> list[_Task]:
    files = {folder.name: folder / TRUTH_FILE for folder in sequence_folders(source)}
    if missing := [file for file in files.values() if not file.is_file()]:
        raise InputError(f"{missing[0].parents[1]} is a sequence without {TRUTH_FILE}: track it first")
    if not _is_collection(source):
        return [_Task(next(iter(files.values()), source), video, out)]
    files = files or {file.stem: file for file in recordings_in(source)}
    is_only_video = video is not None and video.is_file() and len(files) == 1
    return [
        _Task(file, video if video is None or is_only_video else video_in(video, name), out / name)
        for name, file in files.items()
    ]


def _check_outputs(task: _Task, render: bool) -> list[Path]:
    """Refuse to replace anything but an earlier run's files, and return those."""
    inputs = [path for path in (task.tracks, task.video) if path and path.exists()]
    tables, overlay = [task.out / name for name in FORMS], task.out / OVERLAY
    own = [file for file in tables if file.is_file() and has_rows(file, *FORMS[file.name])]
    if task.out / RELATIONS not in own:  # groups alone may well be the user's labels
        own = []
    elif overlay.is_file() and not (overlay.with_suffix(INFO_SUFFIX).exists() or any(map(overlay.samefile, inputs))):
        from relgraph.data.video import has_writers_form

        own += [overlay] * has_writers_form(overlay)
    OutputFolder(task.out, inputs).protect(tables + [overlay] * render, own)
    return own


def _relate(task: _Task, frame_rate: float | None, d_th: float | None, render: bool, stale: list[Path]) -> Found:
    sequence = open_recording(task.tracks, frame_rate, task.video or (own_images(task.tracks) if render else None))
    tracks = sequence.detections
    assert tracks is not None
    observer = RelationObserver(sequence.frame_rate, sequence.image_size, d_th, groups=False)
    files = [task.out / name for name in [*FORMS, *[OVERLAY] * render]]
    with scratch_folder(task.out) as scratch:
        with (scratch / RELATIONS).open("w", newline="\n") as file:
            file.writelines(_relation_lines(observer, tracks, sequence))
        if dropped := observer.stream.counters.dropped:
            log.warning("%s: left out %d boxes that have no area", task.tracks, dropped)
        groups = find_sequence_groups(tracks, sequence)
        groups.to_csv(scratch / GROUPS, index=False, lineterminator="\n")
        if render:
            from relgraph.pipeline import rendering

            if not rendering.render(scratch / OVERLAY, sequence, tracks, groups, observer):
                raise KeyboardInterrupt
        for path in files:
            (scratch / path.name).replace(path)
    for path in set(stale) - set(files):
        path.unlink(missing_ok=True)
    return Found(tracks, groups, files)


def _relation_lines(observer: RelationObserver, tracks: BoxTable, sequence: Sequence) -> Iterator[str]:
    yield FORMS[RELATIONS][1]
    frames = observer.replay(tracks, None if sequence.times is None else sequence.seconds)
    for frame, relations in tqdm(frames, sequence.name, len(set(tracks.frames)), False, unit="frame", disable=None):
        other, person = relations.ids[relations.edge_index].tolist()
        for row in zip(person, other, relations.distance.tolist(), relations.importance.tolist(), strict=True):
            yield "{},{},{},{:.5g},{:.5g}\n".format(frame, *row)
