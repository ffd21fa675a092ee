"""A sequence: whatever is known of one video's frames, detections and ground truth."""

import configparser
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from relgraph.data.boxfile import read_boxes
from relgraph.data.table import BoxTable


class Footage(Protocol):
    """Frames in order, each an RGB ``uint8`` array of shape ``(height, width, 3)``."""

    def __iter__(self) -> Iterator[np.ndarray]: ...


@dataclass(frozen=True)
class ImageFiles:
    """Footage stored as one image a frame."""

    paths: tuple[Path, ...]

    def __iter__(self) -> Iterator[np.ndarray]:
        from PIL import Image

        return (np.array(Image.open(path).convert("RGB")) for path in self.paths)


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
    """

    name: str
    frame_rate: float
    frames: range
    image_size: tuple[int, int] | None = None
    footage: Footage | None = None
    detections: BoxTable | None = None
    truth: BoxTable | None = None


def open_sequences(source: str | Path, frame_rate: float | None = None, truth: bool = False) -> list[Sequence]:
    """Open a video, a folder of images, a detections file, a MOTChallenge sequence or a folder of sequences."""
    found = []
    for ini in sorted([*Path(source).glob("seqinfo.ini"), *Path(source).glob("*/seqinfo.ini")]):
        parser, folder = configparser.ConfigParser(), ini.parent
        parser.read(ini)
        info, images, detections = parser["Sequence"], sorted(folder.glob("img1/*.jpg")), folder / "det/det.txt"
        found.append(
            Sequence(
                folder.name,
                frame_rate or float(info["frameRate"]),
                range(1, int(info["seqLength"]) + 1),
                (int(info["imWidth"]), int(info["imHeight"])),
                ImageFiles(tuple(images)) if images else None,
                read_boxes(detections) if detections.exists() else None,
                read_boxes(folder / "gt/gt.txt") if truth else None,
            )
        )
    return found
