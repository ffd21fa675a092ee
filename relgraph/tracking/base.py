"""The life cycle that all online trackers share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from relgraph.errors import InputError
from relgraph.tracking.detections import Detections, as_array
from relgraph.tracking.result import Tracks
from relgraph.tracking.table import Table


@dataclass(frozen=True)
class Frame:
    """The checked input of one ``update``."""

    detections: Detections | None
    seconds: float
    warp: np.ndarray | None
    image: Any


@dataclass
class Counters:
    """What a tracker has been through since it was reset."""

    frames: int = 0
    time: float = 0.0
    identities: int = 0
    accepted: int = 0
    dropped: int = 0


class OnlineTracker(ABC):
    """Takes frames one at a time, and answers each before it sees the next.

    A subclass names its own columns in :meth:`_columns` and does a frame's work in :meth:`_step`.

    Args:
        frame_rate: Frames a second.
        image_size: Width and height in pixels, if known.

    Attributes:
        tracks: The live tracks. Every tracker has the columns ``id`` (0 until the track is first reported), ``label``
            (its class), ``row`` (its detection in this frame, or -1) and ``gap`` (seconds since it was seen).
        counters: Among them ``dropped``, the boxes left out for a NaN or for having no area.
    """

    needs_images = False

    def __init__(self, frame_rate: float = 30.0, image_size: tuple[int, int] | None = None) -> None:
        check_source(frame_rate, image_size)
        self.frame_rate, self.image_size = frame_rate, image_size
        self.reset()

    def reset(self) -> None:
        """Forget everything, to start on another video."""
        self.tracks = Table(id=0, label=-1, row=-1, gap=0.0, **self._columns())
        self.counters = Counters()

    def update(
        self,
        boxes: Any = None,
        scores: Any = None,
        classes: Any = None,
        *,
        image: Any = None,
        timestamp: float | None = None,
        warp: Any = None,
    ) -> Tracks:
        """Track one frame. Call it for every frame, also those with no boxes.

        Args:
            boxes: Corners in pixels, ``(N, 4)``: an array, a tensor or lists. Without them, a tracker that has a
                detector finds its own.
            scores: The detector's confidences, on any scale.
            classes: Whole numbers. An identity never moves between classes.
            image: The RGB frame, ``(height, width, 3)`` in ``uint8``, for trackers that look at it.
            timestamp: The frame's time in seconds, for when frames are dropped or uneven.
            warp: The camera's motion: a 2x3 affine matrix from the last frame's pixels to this one's.
        """
        if self.needs_images and image is None:
            raise InputError(f"{type(self).__name__} looks at the frames: pass image=")
        if not self.needs_images and boxes is None:
            raise InputError(f"{type(self).__name__} needs boxes; pass [] for a frame that has none")
        seconds, warp = self._elapsed(timestamp), None if warp is None else _checked_warp(warp)
        detections = None if boxes is None else self._accept(Detections.of(boxes, scores, classes))
        self.counters.frames += 1
        self.counters.time = self.counters.time + seconds if timestamp is None else float(timestamp)
        self.tracks.gap += seconds
        self.tracks.row[:] = -1
        return self._step(Frame(detections, seconds, warp, image))

    def save_state(self, path: str | Path) -> None:
        """Write all that is needed to go on from this frame. Settings and weights are not part of it."""
        import torch

        from relgraph.checkpoint import save_checkpoint

        tensors = {
            f"{name}.{column}": torch.tensor(values)
            for name, table in self._tables().items()
            for column, values in table.columns().items()
        }
        save_checkpoint(path, f"{type(self).__name__} state", tensors, vars(self.counters))

    def load_state(self, path: str | Path) -> None:
        """Go on from a state that a tracker with the same settings saved."""
        from relgraph.checkpoint import load_checkpoint

        tensors, counters = load_checkpoint(path, f"{type(self).__name__} state")
        columns = [(table, name, column) for name, table in self._tables().items() for column in table.columns()]
        for table, name, column in columns:
            saved = tensors.get(f"{name}.{column}")
            if saved is None or saved.shape[1:] != getattr(table, column).shape[1:]:
                raise InputError(f"{path} was saved by a tracker with another model or other settings")
        for table, name, column in columns:
            setattr(table, column, tensors[f"{name}.{column}"].numpy().copy())
        self.counters = Counters(**counters)

    @abstractmethod
    def _columns(self) -> dict[str, Any]:
        """The tracker's own columns of :attr:`tracks`, each with its default value."""

    @abstractmethod
    def _step(self, frame: Frame) -> Tracks:
        """Predict, match, correct, start, end, and :meth:`_report`."""

    def _observe(self, tracks: np.ndarray, detections: Detections) -> None:
        """Note that each of these tracks was seen as the detection at the same position."""
        self.tracks.gap[tracks], self.tracks.row[tracks] = 0, detections.rows

    def _start(self, detections: Detections, **columns: Any) -> None:
        """Start a track on each detection."""
        self.tracks.append(len(detections), label=detections.classes, row=detections.rows, **columns)

    def _report(self, shown: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> Tracks:
        """The result for the tracks in a mask, from all tracks' boxes and scores. Gives new ones their identity."""
        tracks, shown = self.tracks, shown.nonzero()[0]
        new = shown[tracks.id[shown] == 0]
        if len(new):
            tracks.id[new] = self.counters.identities + 1 + np.arange(len(new))
            self.counters.identities += len(new)
        return Tracks(
            tracks.id[shown],
            boxes.take(shown, axis=0).astype(float, copy=False),
            scores[shown].astype(float, copy=False),
            tracks.row[shown],
            tracks.gap[shown] > 0,
            tracks.label[shown],
        )

    def _tables(self) -> dict[str, Table]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Table)}

    def _elapsed(self, timestamp: float | None) -> float:
        if timestamp is not None and not math.isfinite(timestamp):
            raise InputError(f"the timestamp must be a number of seconds; got {timestamp}")
        if timestamp is None or not self.counters.frames:
            return 1 / self.frame_rate
        if timestamp <= self.counters.time:
            raise InputError(f"timestamps must increase; got {timestamp} after {self.counters.time}")
        return float(timestamp - self.counters.time)

    def _accept(self, detections: Detections) -> Detections:
        usable = detections.usable()
        count = int(np.count_nonzero(usable))
        if count < len(detections) or not self.counters.accepted:
            detections.check_format(self.counters.accepted, self.counters.dropped)
            self.counters.dropped += len(detections) - count
            detections = detections[usable]
        self.counters.accepted += count
        return detections


def check_source(frame_rate: float, image_size: tuple[int, int] | None = None) -> None:
    """Refuse a frame rate or an image size that no video has."""
    if not 1e-6 <= frame_rate <= 1e6:
        raise InputError(f"the frame rate must be a positive number, from 1e-6 to 1e6; got {frame_rate}")
    if image_size is not None and (len(image_size) != 2 or min(image_size) <= 0):
        raise InputError(f"image_size must be a width and a height in pixels; got {image_size}")


def _checked_warp(warp: Any) -> np.ndarray:
    matrix = as_array(warp, "warp")
    if matrix.shape != (2, 3) or not np.isfinite(matrix).all() or np.linalg.det(matrix[:, :2]) <= 0:
        raise InputError(
            f"warp must be a finite 2x3 affine matrix that does not mirror or flatten; got {matrix.tolist()}"
        )
    return matrix
