"""A sequence: whatever is known of one video's frames, detections and ground truth."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from relgraph.data.boxfile import LABELS_FILE, read_labelled
from relgraph.data.classes import follows_motchallenge
from relgraph.data.images import IMAGE_SUFFIXES, ImageFiles, list_files
from relgraph.data.limits import MAX_FRAME
from relgraph.data.result_info import ResultInfo
from relgraph.data.seqinfo import SequenceInfo
from relgraph.data.table import BoxTable
from relgraph.errors import InputError

log = logging.getLogger(__name__)

DEFAULT_FRAME_RATE = 30.0
BOX_SUFFIXES = (".txt", ".csv", ".tsv")
OTHER_TABLES = (".dat", ".json", ".xls", ".xlsx")  # the reader says what to do with these
DETECTIONS_FILE, TRUTH_FILE = "det/det.txt", "gt/gt.txt"


class Footage(Protocol):
    """Frames in order, each an RGB ``uint8`` array of shape ``(height, width, 3)``."""

    def __iter__(self) -> Iterator[np.ndarray]: ...


@dataclass(frozen=True)
class Sequence:
    """One video.

    Attributes:
        name: What its result file is called.
        frame_rate: Frames a second.
        frames: Its frame numbers. For a video file the end is an estimate: the footage decides.
        image_size: Width and height in pixels, when known.
        footage: Its images, when there are any.
        detections: Its public detections, when there are any.
        truth: Its ground truth, when it was asked for.
        times: Each frame's time in seconds, when the frames are not evenly spaced.
        class_names: The name of each class number that has one, in its detections and so in its tracks.
        truth_names: The same for its ground truth, which may number the classes in another way.
        folder: Where it lies, if it was opened from MOTChallenge's layout with its footage and detections.
    """

    name: str
    frame_rate: float
    frames: range
    image_size: tuple[int, int] | None = None
    footage: Footage | None = None
    detections: BoxTable | None = None
    truth: BoxTable | None = None
    times: np.ndarray | None = None
    class_names: Mapping[int, str] = field(default_factory=dict)
    truth_names: Mapping[int, str] = field(default_factory=dict)
    folder: Path | None = None

    @property
    def mot_rules(self) -> bool:
        """Whether its ground truth is MOTChallenge's kind, in which only pedestrians count."""
        return self.truth is not None and not self.truth_names and follows_motchallenge(self.truth)

    def scored_truth(self) -> BoxTable:
        """The true boxes that count: MOTChallenge's pedestrians, or else those of any class that are not ignored."""
        if self.truth is None:
            raise InputError(f"{self.name} has no ground truth")
        return self.truth.people() if self.mot_rules else self.truth[self.truth.scores != 0]

    def seconds(self, frames: np.ndarray | int) -> np.ndarray:
        """The times of frames, by their numbers. Past the last known time, frames come at the mean rate."""
        index = np.asarray(frames) - self.frames.start
        if self.times is None:
            return index / self.frame_rate
        known = index.clip(0, len(self.times) - 1)
        return self.times[known] + (index - known) / self.frame_rate


def open_sequences(source: str | Path, frame_rate: float | None = None, truth: bool = False) -> list[Sequence]:
    """Open a video, a folder of images, a detections file, a MOTChallenge sequence or a folder of sequences.

    A folder of detections files, as ``relgraph detect`` writes, counts as a folder of sequences.

    Args:
        source: The file or folder.
        frame_rate: Overrides the rate that the source states, and spaces the frames evenly.
        truth: Also read each sequence's ``gt/gt.txt``, which must then exist.
    """
    source = _existing(source)
    if folders := sequence_folders(source):
        return [_open_folder(folder, frame_rate, truth) for folder in folders]
    if truth:
        raise InputError(f"{source} has no ground truth: it is not a sequence with {TRUTH_FILE}, nor a folder of them")
    if source.is_file():
        return [_open_file(source, frame_rate)]
    if images := list_files(source, IMAGE_SUFFIXES):
        return [_open_images(source.resolve().name, images, frame_rate)]
    if files := _box_files(source):
        return [_open_file(file, frame_rate) for file in files]
    nested = next((folder for folder in sorted(source.iterdir()) if sequence_folders(folder)), None)
    raise InputError(f"{source} holds no images, box files or sequences" + (f"; try {nested}" if nested else ""))


def open_truth(source: str | Path) -> list[Sequence]:
    """Open ground truth alone, for scoring: a sequence, a folder of sequences, a box file or a folder of box files."""
    source = _existing(source)
    if source.match(TRUTH_FILE):
        source = source.absolute().parents[1]
    if folders := sequence_folders(source):
        found = [(folder.name, folder / TRUTH_FILE, SequenceInfo.read(folder)) for folder in folders]
    else:
        files = [source] if source.is_file() else _box_files(source)
        found = [(file.stem, file, SequenceInfo()) for file in files]
    if not found:
        raise InputError(f"{source} holds no ground truth: no {TRUTH_FILE}, no folder with one, and no box file")
    sequences = []
    for name, file, info in found:
        truth, names = read_labelled(_existing(file), needs_ids=True)
        if kept := whole_result(file):
            sequences.append(replace(_described(name, kept), truth=truth, truth_names=kept.class_names | names))
            continue
        frames = _frame_numbers(name, info.length or MAX_FRAME, truth)
        rate = info.frame_rate or DEFAULT_FRAME_RATE
        sequences.append(Sequence(name, rate, frames, info.image_size, truth=truth, truth_names=names))
    return sequences


def open_boxes(path: Path, frame_rate: float | None = None, needs_ids: bool = False) -> Sequence:
    """A box file as the detections of a sequence, with what its side file says."""
    detections, names = read_labelled(path, needs_ids)
    if kept := ResultInfo.read(path):
        if not kept.complete:
            log.warning("%s is partial: the run that wrote it stopped after frame %d", path, kept.frames.stop - 1)
        sequence = _described(path.stem, kept, frame_rate)
        return replace(sequence, detections=detections, class_names=kept.class_names | names)
    frames = range(detections.frames.min(), detections.frames.max() + 1) if len(detections) else range(1, 1)
    return Sequence(path.stem, _frame_rate(path.stem, frame_rate), frames, detections=detections, class_names=names)


def track_files(source: str | Path) -> list[Path]:
    """``source`` if it is a file, or else the box files in it."""
    source = _existing(source)
    if files := [source] if source.is_file() else _box_files(source):
        return files
    raise InputError(f"{source} holds no files of tracks, whose names end in {', '.join(BOX_SUFFIXES)}")


def whole_result(path: Path) -> ResultInfo | None:
    """What is known of a result file, which must not be the part that an interrupted run left."""
    kept = ResultInfo.read(path)
    if kept and not kept.complete:
        raise InputError(
            f"{path} is a partial result: its run stopped after frame {kept.frames.stop - 1}; run it again"
        )
    return kept


def sequence_folders(source: Path) -> list[Path]:
    """``source`` if it is laid out as a MOTChallenge sequence, or else those of its folders that are."""

    def is_sequence(folder: Path) -> bool:
        return any((folder / part).exists() for part in ("seqinfo.ini", "img1", DETECTIONS_FILE, TRUTH_FILE))

    if is_sequence(source):
        return [source.resolve() if source.name in ("", "..") else source]
    return sorted(filter(is_sequence, source.glob("[!.]*")))


def _existing(path: str | Path) -> Path:
    if not Path(path).exists():
        raise InputError(f"{path} does not exist")
    return Path(path)


def _box_files(folder: Path) -> list[Path]:
    files = [file for file in list_files(folder, BOX_SUFFIXES) if file.name != LABELS_FILE]
    by_name: dict[str, Path] = {}
    for file in files:
        if by_name.setdefault(file.stem, file) != file:
            raise InputError(f"{by_name[file.stem]} and {file} would both be the sequence {file.stem}")
    return files


def _open_file(path: Path, frame_rate: float | None) -> Sequence:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return _open_images(path.stem, [path], frame_rate)
    if path.suffix.lower() in BOX_SUFFIXES + OTHER_TABLES:
        return open_boxes(path, frame_rate)
    from relgraph.data.video import VideoFile

    video = VideoFile.open(path)
    rate = _frame_rate(path.stem, frame_rate, video.frame_rate)
    times = video.times if frame_rate is None else None
    return Sequence(path.stem, rate, range(1, video.length + 1), video.size, video, times=times)


def _described(name: str, kept: ResultInfo, frame_rate: float | None = None) -> Sequence:
    """The sequence that a result came from, without its boxes."""
    rate, times = _frame_rate(name, frame_rate, kept.frame_rate), kept.times if frame_rate is None else None
    return Sequence(name, rate, kept.frames, kept.image_size, times=times)


def _open_images(name: str, paths: list[Path], frame_rate: float | None) -> Sequence:
    footage = ImageFiles(tuple(paths))
    return Sequence(name, _frame_rate(name, frame_rate), range(1, len(paths) + 1), footage.size, footage)


def _open_folder(folder: Path, frame_rate: float | None, with_truth: bool) -> Sequence:
    name, info = folder.name, SequenceInfo.read(folder)
    images = list_files(folder / info.image_folder, IMAGE_SUFFIXES)
    if images and info.length and len(images) != info.length:
        raise InputError(f"{folder} has {len(images)} images, but its seqinfo.ini says seqLength={info.length}")
    footage = ImageFiles(tuple(images)) if images else None
    detections, names = read_labelled(folder / DETECTIONS_FILE) if (folder / DETECTIONS_FILE).exists() else (None, {})
    truth, true_names = read_labelled(_existing(folder / TRUTH_FILE), needs_ids=True) if with_truth else (None, {})
    frames = _frame_numbers(name, len(images) or info.length, detections, truth)
    size = info.image_size or (footage.size if footage else None)
    rate = _frame_rate(name, frame_rate, info.frame_rate)
    return Sequence(name, rate, frames, size, footage, detections, truth, None, names, true_names, folder)


def _frame_numbers(name: str, length: int | None, *tables: BoxTable | None) -> range:
    """``length`` frames from 1, or from 0 if the boxes count from there. With no length, as far as the boxes go."""
    used = np.concatenate([[1], *(table.frames for table in tables if table is not None)])
    first, last = int(used.min()), int(used.max())
    if length and last >= first + length > 1:
        raise InputError(f"{name} has {length} frames, but its boxes run from frame {first} to {last}")
    return range(first, first + length if length else last + 1)


def _frame_rate(name: str, given: float | None, stated: float | None = None) -> float:
    rate = stated if given is None else given
    if rate is None:
        log.warning("%s states no frame rate: assuming %g a second (set it with --fps)", name, DEFAULT_FRAME_RATE)
        return DEFAULT_FRAME_RATE
    if not 0 < rate < math.inf:
        raise InputError(f"the frame rate of {name} must be a positive number, not {rate:g}")
    return rate
