"""Giving sequences the detections that the ``detections`` setting names."""

import os
from dataclasses import replace
from pathlib import Path

from relgraph.data.boxfile import read_labelled
from relgraph.data.result_info import ResultInfo
from relgraph.data.sequence import Sequence
from relgraph.errors import InputError
from relgraph.evaluation.results import result_files
from relgraph.pipeline.config import SOURCES

MOST_OUTSIDE = 0.1  # the share of boxes that may lie wholly to the right of the picture or below it


def detection_files(sequences: list[Sequence], source: str) -> dict[str, Path]:
    """The file of each sequence, if ``source`` is a path."""
    if source in SOURCES:
        return {}
    if not os.path.exists(str(source)):
        raise InputError(f"detections={source} is neither {', '.join(SOURCES)} nor a file or folder")
    return result_files(Path(str(source)), [sequence.name for sequence in sequences], detections=True)


def with_detections(sequences: list[Sequence], source: str) -> list[Sequence]:
    """The sequences with the detections that were asked for, or with none where the detector is to find them."""
    files, prepared = detection_files(sequences, source), []
    for sequence in sequences:
        name = sequence.name
        if files or source == "private":
            sequence = with_saved(sequence, files[name]) if files else replace(sequence, detections=None)
        if source == "public" and sequence.detections is None:
            raise InputError(f"{name} has no det/det.txt, so no public detections: use detections=private")
        if sequence.footage is None and sequence.detections is None:
            raise InputError(f"{name} has no images to find people in, and no detections to use instead")
        check_picture(sequence)
        prepared.append(sequence)
    return prepared


def with_saved(sequence: Sequence, path: Path, needs_ids: bool = False) -> Sequence:
    """A sequence with a file's boxes. Unless ground truth fixes the numbering, the file says if frames count from 0."""
    (table, names), info, frames = read_labelled(path, needs_ids), ResultInfo.read(path), sequence.frames
    if sequence.footage is not None and sequence.truth is None:
        first = 0 if 0 in table.frames or (info and info.frames.start == 0) else 1
        frames = range(first, first + len(frames))
    cut_off = getattr(sequence.footage, "cut_off", False)  # which has had its notice
    if len(table) and (table.frames.min() < frames.start or (table.frames.max() >= frames.stop and not cut_off)):
        raise InputError(
            f"{path} runs from frame {table.frames.min()} to {table.frames.max()}, "
            f"but {sequence.name} from {frames.start} to {frames.stop - 1}"
        )
    names = {**sequence.class_names, **(info.class_names if info else {}), **names}
    return replace(sequence, frames=frames, detections=table, class_names=names)


def check_picture(sequence: Sequence) -> None:
    """Refuse boxes that were found in a larger copy of the footage."""
    if sequence.footage is None or not sequence.detections or sequence.image_size is None:
        return
    width, height = getattr(sequence.footage, "size", sequence.image_size)
    outside = (sequence.detections.boxes[:, :2] >= (width, height)).any(axis=1)
    if outside.mean() > MOST_OUTSIDE:
        raise InputError(
            f"{outside.sum():,} of the {outside.size:,} boxes for {sequence.name} lie outside its {width}x{height} "
            "picture: if they were found in a larger or a turned copy, give that copy, or scale the boxes to this one"
        )
