"""Splitting, cutting and saving sequences with ground truth."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from relgraph.data.boxfile import LABELS_FILE, write_detections, write_truth
from relgraph.data.images import ImageFiles
from relgraph.data.seqinfo import SequenceInfo
from relgraph.data.sequence import DETECTIONS_FILE, TRUTH_FILE, Footage, Sequence, open_sequences, sequence_folders
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.files import replacing

SPLITS = ("auto", "official", "half")


def split_dataset(root: str | Path, split: str = "auto") -> tuple[list[Sequence], list[Sequence]]:
    """The training and validation sequences of a data set, with their ground truth. No frame is on both sides.

    Args:
        root: MOT15, MOT17, MOT20, DanceTrack or SportsMOT as downloaded, or any folder of sequences.
        split: ``official`` takes the ``train`` and ``val`` folders. ``half`` cuts each training sequence in the
            middle, so MOT17's three copies of a video are cut at one frame. ``auto`` is the first that applies.
    """
    if split not in SPLITS:
        raise InputError(f"the split must be one of {', '.join(SPLITS)}, not {split!r}")
    root = Path(root)
    if (root / "dataset").is_dir():  # SportsMOT's archive
        root /= "dataset"
    training_folders, validation_folders = _parts(root, "train") or [root], _parts(root, "val")
    if split == "official" and not validation_folders:
        raise InputError(f"{root} has no val folder with sequences, so no official split: use the half split")
    training = _open_all(training_folders)
    if split == "half" or not validation_folders:
        return _halve(training)
    validation = _open_all(validation_folders)
    if shared := set(map(_video_name, training)) & set(map(_video_name, validation)):
        raise InputError(f"{root} has the video {min(shared)} in both train and val: use the half split")
    return training, validation


def cut(sequence: Sequence, frames: range) -> Sequence:
    """Consecutive frames of a sequence, renumbered from 1."""
    if frames.step != 1 or not frames or frames[0] not in sequence.frames or frames[-1] not in sequence.frames:
        raise InputError(f"cannot cut {frames} from {sequence.name}, whose frames are {sequence.frames}")

    def boxes(table: BoxTable | None) -> BoxTable | None:
        if table is None:
            return None
        inside = table[(table.frames >= frames.start) & (table.frames < frames.stop)]
        return replace(inside, frames=inside.frames - frames.start + 1)

    start, stop = frames.start - sequence.frames.start, frames.stop - sequence.frames.start
    footage = sequence.footage
    if isinstance(footage, ImageFiles):
        footage = ImageFiles(footage.paths[start:stop])
    elif footage is not None:
        footage = _Excerpt(footage, start, stop)
    return replace(
        sequence,
        frames=range(1, len(frames) + 1),
        footage=footage,
        times=None if sequence.times is None else sequence.seconds(np.array(frames)) - sequence.seconds(frames.start),
        detections=boxes(sequence.detections),
        truth=boxes(sequence.truth),
    )


def write_sequence(sequence: Sequence, folder: str | Path) -> None:
    """Save a sequence as ``folder``, in MOTChallenge's layout and so numbered from 1."""
    folder, sequence = Path(folder), cut(sequence, sequence.frames)
    info = SequenceInfo(sequence.frame_rate, len(sequence.frames), sequence.image_size)
    for frame, image in enumerate(() if sequence.footage is None else sequence.footage, 1):
        with replacing(folder / info.image_folder / f"{frame:06}.jpg") as scratch:
            Image.fromarray(image).save(scratch, quality=95)
    if sequence.detections is not None:
        write_detections(folder / DETECTIONS_FILE, sequence.detections)
    if sequence.truth is not None:
        write_truth(folder / TRUTH_FILE, sequence.truth)
        if (names := sequence.truth_names) and sorted(names) == list(range(1, len(names) + 1)):
            with replacing((folder / TRUTH_FILE).with_name(LABELS_FILE)) as scratch:
                scratch.write_text("".join(f"{names[number]}\n" for number in sorted(names)), encoding="utf-8")
    info.write(folder)


@dataclass(frozen=True)
class _Excerpt:
    footage: Footage
    start: int
    stop: int

    def __iter__(self) -> Iterator[np.ndarray]:
        return islice(self.footage, self.start, self.stop)


def _parts(root: Path, side: str) -> list[Path]:
    """The folders of one side. DanceTrack's training set unpacks as ``train1`` and ``train2``."""
    folders = sorted([*root.glob(side), *root.glob(f"{side}[0-9]")])
    return [folder for folder in folders if sequence_folders(folder)]


def _open_all(folders: list[Path]) -> list[Sequence]:
    return [sequence for folder in folders for sequence in open_sequences(folder, truth=True)]


def _video_name(sequence: Sequence) -> str:
    return re.sub(r"^(MOT17-\d+)-.*", r"\1", sequence.name)


def _halve(sequences: list[Sequence]) -> tuple[list[Sequence], list[Sequence]]:
    """The half split usual in the literature, whose first half takes the middle frame."""
    middles = [(sequence, len(sequence.frames) // 2 + 1) for sequence in sequences]
    return (
        [cut(sequence, sequence.frames[:middle]) for sequence, middle in middles],
        [cut(sequence, sequence.frames[middle:]) for sequence, middle in middles],
    )
