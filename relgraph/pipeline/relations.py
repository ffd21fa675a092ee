"""Relations and groups in a file of tracks, into a folder."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from relgraph.data.boxfile import read_tracks
from relgraph.data.result_info import ResultInfo
from relgraph.data.seqinfo import SequenceInfo
from relgraph.data.sequence import DEFAULT_FRAME_RATE, TRUTH_FILE, Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.files import scratch_folder
from relgraph.pipeline.outputs import OutputFolder, has_rows
from relgraph.relations import RelationObserver, find_groups

log = logging.getLogger(__name__)

FORMS = {  # each file's row and header
    "relations.csv": (re.compile(rb"\d+,-?\d+,-?\d+(,[\d.e+-]+){2}\n"), "frame,id,other,distance,importance\n"),
    "groups.csv": (re.compile(rb"\d+,-?\d+,\d+,\d+\n"), "group,id,first_frame,last_frame\n"),
}
TICKS = 100_000  # a second


def find_relations(
    source: str | Path, out: str | Path, frame_rate: float | None = None, d_th: float | None = None
) -> tuple[BoxTable, pd.DataFrame]:
    """Do what ``relgraph relations`` does, and return the tracks and their groups."""
    source = Path(source, TRUTH_FILE) if Path(source, TRUTH_FILE).is_file() else Path(source)
    if source.is_dir():
        raise InputError(f"{source} is a folder: name one file of tracks, or a sequence with {TRUTH_FILE}")
    folder = OutputFolder(out, [source])
    files = [folder.path / name for name in FORMS]
    own = [file for file in files if file.is_file() and has_rows(file, *FORMS[file.name])]
    folder.protect(files, own if files[0] in own else [])  # groups alone may well be the user's labels

    tracks, sequence = _open(source, frame_rate)
    observer = RelationObserver(sequence.frame_rate, sequence.image_size, d_th, groups=False)
    with scratch_folder(folder.path) as scratch:
        with (scratch / files[0].name).open("w", newline="\n") as file:
            file.writelines(_relation_lines(observer, tracks, sequence))
        groups = _groups(tracks, sequence)
        groups.to_csv(scratch / files[1].name, index=False, lineterminator="\n")
        for path in files:
            (scratch / path.name).replace(path)
    if dropped := observer.stream.counters.dropped:
        log.warning("left out %d boxes that have no area", dropped)
    return tracks, groups


def _open(source: Path, frame_rate: float | None) -> tuple[BoxTable, Sequence]:
    """The tracks, and what their side file or their sequence's folder says of them."""
    tracks, info = read_tracks(source), ResultInfo.read(source)
    if info:
        if not info.complete:
            log.warning("%s is partial: its run was interrupted after %d frames", source, len(info.frames))
        times = None if frame_rate else info.times
        return tracks, Sequence(source.stem, frame_rate or info.frame_rate, info.frames, info.image_size, times=times)
    stated = SequenceInfo()
    if source.absolute().match(TRUTH_FILE):
        tracks, stated = tracks[tracks.scores != 0], SequenceInfo.read(source.absolute().parents[1])  # 0 means ignore
    if not (frame_rate := frame_rate or stated.frame_rate):
        log.warning("%s states no frame rate: assuming %g a second (set it with --fps)", source, DEFAULT_FRAME_RATE)
    return tracks, Sequence(source.stem, frame_rate or DEFAULT_FRAME_RATE, range(0), stated.image_size)


def _relation_lines(observer: RelationObserver, tracks: BoxTable, sequence: Sequence) -> Iterator[str]:
    yield FORMS["relations.csv"][1]
    frames = observer.replay(tracks, None if sequence.times is None else sequence.seconds)
    for frame, relations in tqdm(frames, total=len(set(tracks.frames)), unit="frame", leave=False, disable=None):
        other, person = relations.ids[relations.edge_index].tolist()
        for row in zip(person, other, relations.distance.tolist(), relations.importance.tolist(), strict=True):
            yield "{},{},{},{:.5g},{:.5g}\n".format(frame, *row)


def _groups(tracks: BoxTable, sequence: Sequence) -> pd.DataFrame:
    """The tracks' groups. Uneven frames are numbered by the ticks of a fast clock meanwhile."""
    if sequence.times is None:
        return find_groups(tracks, sequence.frame_rate)
    ticks = np.rint(sequence.seconds(tracks.frames) * TICKS).astype(np.int64)
    groups, frames = find_groups(replace(tracks, frames=ticks), TICKS), dict(zip(ticks, tracks.frames, strict=True))
    return groups.assign(first_frame=groups["first_frame"].map(frames), last_frame=groups["last_frame"].map(frames))
