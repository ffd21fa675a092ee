"""The contract that all online trackers share."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from relgraph.errors import InputError
from relgraph.tracking.detections import Detections
from relgraph.tracking.result import Tracks
from relgraph.tracking.scores import MIN_SCORE
from relgraph.tracking.state import State, read_state, write_state
from relgraph.tracking.stream import Counters, Frame, Stream
from relgraph.tracking.table import Table


class OnlineTracker(ABC):
    """Takes frames one at a time, and answers each before it sees the next.

    A subclass names its own columns in :meth:`_columns` and does a frame's work in :meth:`_step`.

    Args:
        frame_rate: Frames a second.
        image_size: Width and height in pixels, if known.
        min_score: Boxes whose score, as a probability, is under this are ignored.
    """

    needs_images = False  # such a tracker has a detector, which scores the given boxes anew
    uses_images = False  # it does better with them

    def __init__(
        self, frame_rate: float = 30.0, image_size: tuple[int, int] | None = None, min_score: float = MIN_SCORE
    ) -> None:
        self.frame_rate, self.image_size, self.min_score = frame_rate, image_size, min_score
        self.reset()

    def reset(self) -> None:
        """Forget everything, to start on another video."""
        self.stream = Stream(self.frame_rate, self.image_size, self.min_score, self._columns())

    @property
    def tracks(self) -> Table:
        """The live tracks, with the columns of :class:`~relgraph.tracking.stream.Stream` and the tracker's own."""
        return self.stream.tracks

    @property
    def counters(self) -> Counters:
        """The frames, identities and boxes so far, with the boxes that were ``dropped`` or ``ignored``."""
        return self.stream.counters

    def update(
        self,
        boxes: Any = None,
        scores: Any = None,
        classes: Any = None,
        *,
        image: Any = None,
        embeddings: Any = None,
        timestamp: float | None = None,
        warp: Any = None,
    ) -> Tracks:
        """Track one frame. Call it for every frame, also those with no boxes and those that the detector skipped.

        Args:
            boxes: Corners in pixels, ``(N, 4)``: an array, a tensor or lists. Without them, a tracker that has a
                detector finds its own.
            scores: The detector's confidences, on any scale.
            classes: Whole numbers. An identity never moves to an object of another class.
            image: The RGB frame, ``(height, width, 3)`` in ``uint8``, for trackers that look at it.
            embeddings: A vector for each box, from any re-identification model, for the relation tracker.
            timestamp: The frame's time in seconds, for when frames are dropped or uneven.
            warp: The camera's motion: a 2x3 affine matrix from the last frame's pixels to this one's.
        """
        if self.needs_images and image is None:
            raise InputError(f"{type(self).__name__} looks at the frames: pass image=")
        if not self.needs_images and boxes is None:
            raise InputError(f"{type(self).__name__} needs boxes; pass [] for a frame that has none")
        image = image if self.uses_images or self.needs_images else None
        frame = self.stream.check(
            boxes, scores, classes, image=image, embeddings=embeddings, timestamp=timestamp, warp=warp
        )
        return self._step(self.stream.accept(frame, scored=not self.needs_images))

    def save_state(self, path: str | Path) -> None:
        """Write all that is needed to go on from this frame. Settings and weights are not part of it."""
        state = self.stream.state() | {name: table.columns() for name, table in self._tables().items()}
        write_state(path, type(self).__name__, state, self._facts() | {"counters": vars(self.counters)})

    def load_state(self, path: str | Path) -> None:
        """Go on from a state that a tracker with the same model and settings saved."""
        state, facts = read_state(path, type(self).__name__)
        self.stream.restore(path, self._adapt(path, state, facts), facts["counters"], **self._tables())

    @abstractmethod
    def _columns(self) -> dict[str, Any]:
        """The tracker's own columns of :attr:`tracks`, each with its default value."""

    @abstractmethod
    def _step(self, frame: Frame) -> Tracks:
        """Predict, match, correct, start, end, and :meth:`_report`."""

    def _facts(self) -> dict[str, Any]:
        """What a saved state says of the tracker that saved it."""
        return {}

    def _adapt(self, path: str | Path, state: State, facts: dict[str, Any]) -> State:
        """A saved state as this tracker needs it, or an error if its facts show that it is not for this tracker."""
        return state

    def _observe(self, tracks: np.ndarray, detections: Detections) -> None:
        """Note that each of these tracks was seen as the detection at the same position."""
        self.tracks.gap[tracks], self.tracks.row[tracks] = 0, detections.rows

    def _start(self, detections: Detections, **columns: Any) -> None:
        """Start a track on each detection."""
        self.tracks.append(len(detections), label=detections.classes, row=detections.rows, **columns)

    def _report(self, shown: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> Tracks:
        """The result for the tracks in a mask, from all tracks' boxes and scores. Gives new ones their identity."""
        return self.stream.report(shown, boxes, scores)

    def _tables(self) -> dict[str, Table]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Table)}
