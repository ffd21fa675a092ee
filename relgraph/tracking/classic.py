"""The steps that the greedy, Hungarian and SORT trackers share."""

from abc import abstractmethod
from typing import Any

import numpy as np

from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.matching import match_globally
from relgraph.tracking.result import Tracks
from relgraph.tracking.settings import check_range
from relgraph.tracking.stream import Frame


class ClassicTracker(OnlineTracker):
    """Matches boxes to tracks once a frame, and reports the tracks that were seen.

    A subclass keeps its idea of where each track is in the column ``state``.

    Args:
        frame_rate: Frames a second.
        image_size: Width and height in pixels. Not used.
        min_confidence: Boxes below this are ignored.
        start_confidence: Boxes below this may continue a track, but start none.
        patience: For how many seconds a track may be missed.
        min_score: Boxes whose score, as a probability, is under this are ignored.
    """

    _match = staticmethod(match_globally)

    def __init__(
        self,
        frame_rate: float,
        image_size: tuple[int, int] | None,
        min_confidence: float,
        start_confidence: float,
        patience: float,
        min_score: float,
    ) -> None:
        check_range(0, 1, min_confidence=min_confidence, start_confidence=start_confidence)
        check_range(0, patience=patience)
        self.min_confidence, self.start_confidence, self.patience = min_confidence, start_confidence, patience
        super().__init__(frame_rate, image_size, min_score)

    def _columns(self) -> dict[str, Any]:
        return {"confidence": 0.0, "state": self._new_states(np.array([[0.0, 0, 1, 1]]))[0]}

    def _step(self, frame: Frame) -> Tracks:
        assert frame.detections is not None
        tracks, detections = self.tracks, frame.detections
        tracks.keep(tracks.gap < self.patience + 1.5 * self.stream.cadence.interval())
        self._predict(frame.seconds, frame.warp)

        confidences = self.stream.scores.confidences(detections.scores)
        allowed = (tracks.label[:, None] == detections.classes) & (confidences >= self.min_confidence)
        rows, found = self._match(self._gains(detections.boxes) * (allowed * confidences))

        matched = detections[found]
        self._correct(rows, matched.boxes)
        self._observe(rows, matched)
        tracks.confidence[rows] = confidences[found]

        new = confidences >= max(self.start_confidence, self.min_confidence)
        new[found] = False
        if np.count_nonzero(new):
            self._start(detections[new], confidence=confidences[new], state=self._new_states(detections.boxes[new]))
        return self._report(tracks.gap == 0, self._boxes(), tracks.confidence)

    @abstractmethod
    def _new_states(self, boxes: np.ndarray) -> np.ndarray:
        """The states of tracks that start on these boxes."""

    @abstractmethod
    def _predict(self, seconds: float, warp: np.ndarray | None) -> None:
        """Move the states on to this frame."""

    @abstractmethod
    def _gains(self, boxes: np.ndarray) -> np.ndarray:
        """What it is worth to match each track (row) with each box (column). Only a positive gain allows a match."""

    @abstractmethod
    def _correct(self, rows: np.ndarray, boxes: np.ndarray) -> None:
        """Take a box into the state of each of these tracks."""

    @abstractmethod
    def _boxes(self) -> np.ndarray:
        """The states as corners."""
