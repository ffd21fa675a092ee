"""Tracktor (Bergmann et al., 2019): each track's box is regressed onto the next frame by the detector's own head."""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from relgraph.appearance import embeddings, histograms
from relgraph.boxes import area, intersection, iou, to_centres
from relgraph.detection.faster_rcnn import Detector, suppress
from relgraph.detection.loading import require_faster_rcnn
from relgraph.errors import InputError
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.detections import Detections
from relgraph.tracking.frame_features import FrameFeatures, extract
from relgraph.tracking.life_cycle import LifeCycle
from relgraph.tracking.matching import match_globally, unmatched
from relgraph.tracking.picture import sketches
from relgraph.tracking.result import Tracks
from relgraph.tracking.state import State
from relgraph.tracking.stream import Frame
from relgraph.tracking.table import Table

APPEARANCE_MEMORY = 0.5  # seconds


@dataclass(frozen=True)
class TracktorSettings:
    """What Tracktor and the paper's RelTracktor can be told.

    Attributes:
        start_score: The head's score at which one of the detector's own proposals starts a track.
        keep_score: The score under which a track is lost. It is enough to revive one, and for a public detection,
            which another detector has vouched for, to start one.
        track_overlap: The IoU between two tracks at which one of them is lost.
        detection_overlap: The IoU with a track or a better detection at which a detection is nobody new.
        patience: For how many seconds a lost track can be revived; 0 turns re-identification off.
        similarity: The least similarity in appearance that revives a track.
        coast: For how many seconds a lost track is still reported, as predicted.
        align: Whether boxes move with the camera.
        motion: Whether boxes move at their own velocity, and are smoothed.
    """

    start_score: float = 0.95
    keep_score: float = 0.7
    track_overlap: float = 0.6
    detection_overlap: float = 0.4
    patience: float = 2.0
    similarity: float = 0.7
    coast: float = 0.0
    align: bool = True
    motion: bool = True

    def __post_init__(self) -> None:
        for field in fields(self):
            value, most = getattr(self, field.name), math.inf if field.name in ("patience", "coast") else 1
            if not isinstance(value, int | float) or not 0 <= value <= most or value == math.inf:
                raise InputError(f"{field.name} must lie between 0 and {most}; got {value!r}")


class Heads(Protocol):
    """Learned heads that take part in Tracktor's steps, with a state in some columns of its tracks."""

    def columns(self) -> dict[str, Any]:
        """Those columns, each with its default value."""

    def fingerprint(self) -> str:
        """Names the weights, to which that state belongs."""

    def predict(self, tracks: Table, previous: np.ndarray) -> None:
        """Move on to the next frame, into which the camera has moved the ``previous`` boxes."""

    def carry(self, tracks: Table, boxes: np.ndarray) -> np.ndarray:
        """Where the tracks are, given the motion model's boxes."""

    def regress(self, tracks: Table, rows: np.ndarray, boxes: np.ndarray, hidden: Tensor) -> np.ndarray:
        """Refine some tracks' boxes, from what the detector's box head saw in them."""

    def encode(self, tracks: Table, boxes: np.ndarray, image_size: tuple[int, int]) -> None:
        """Take in the motion model's boxes at the end of a frame."""


class Tracktor(OnlineTracker):
    """Tracking by regression, with camera alignment, a motion model and re-identification.

    Boxes passed to ``update`` are public detections: the head refines and rescores them, and only they start tracks.
    Without them the detector's own proposals do. A frame costs one backbone pass and one pass of the box head.

    Args:
        detector: A Faster R-CNN. By default the compact one.
        frame_rate: Frames a second.
        image_size: Not needed, since the frames tell it.
        heads: Heads that regress and carry the tracks, in the place of the detector's own and the motion model.
        settings: Any of :class:`TracktorSettings`.
    """

    needs_images = True

    def __init__(
        self,
        detector: Detector | None = None,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        heads: Heads | None = None,
        **settings: Any,
    ) -> None:
        self.settings = TracktorSettings(**settings)
        self.detector, self.heads = require_faster_rcnn(detector), heads
        self.life = LifeCycle(self.settings.patience, self.settings.motion)
        super().__init__(frame_rate, image_size)

    def reset(self) -> None:
        super().reset()
        self.last_frame = sketches()

    def _columns(self) -> dict[str, Any]:
        own = {"score": 0.0, "appearance": np.zeros(histograms.LENGTH, np.float32)}
        return self.life.columns() | own | (self.heads.columns() if self.heads else {})

    def _step(self, frame: Frame) -> Tracks:
        view = extract(frame.image, self.detector, self.last_frame)
        self._predict(frame, view)
        self.tracks.lost |= frame.seconds > max(self.settings.patience, 1, 1.5 * self.stream.cadence.interval())
        followed = np.flatnonzero(~self.tracks.lost)
        boxes, scores, candidates = self._regress(view, followed, frame.detections)
        self._follow(view, followed, boxes, scores, frame.seconds)
        newcomers = self._revive(view, self._unexplained(candidates), frame.seconds)
        self._begin(view, newcomers[(newcomers.rows >= 0) | (newcomers.scores >= self.settings.start_score)])
        self.life.end(self.tracks, _in_view(self._boxes(), view))
        if self.heads:
            self.heads.encode(self.tracks, self.life.boxes(self.tracks), view.features.image_size)
        return self._report(self.tracks.gap <= self.settings.coast, self._boxes(), self.tracks.score)

    def _facts(self) -> dict[str, Any]:
        return {"fingerprint": self.heads.fingerprint() if self.heads else None}

    def _adapt(self, path: str | Path, state: State, facts: dict[str, Any]) -> State:
        if "fingerprint" not in facts:  # format 1
            state["tracks"]["appearance"] = state["tracks"].pop("look")
        elif facts["fingerprint"] != self._facts()["fingerprint"]:
            raise InputError(f"{path} was saved under another model")
        return state

    def _boxes(self) -> np.ndarray:
        boxes = self.life.boxes(self.tracks)
        return self.heads.carry(self.tracks, boxes) if self.heads else boxes

    def _predict(self, frame: Frame, view: FrameFeatures) -> None:
        estimate = view.warp if self.settings.align else np.eye(2, 3)
        previous = self.life.predict(self.tracks, estimate if frame.warp is None else frame.warp, frame.seconds)
        if self.heads:
            self.heads.predict(self.tracks, previous)

    def _regress(
        self, view: FrameFeatures, followed: np.ndarray, public: Detections | None
    ) -> tuple[np.ndarray, np.ndarray, Detections]:
        """The followed tracks' boxes and scores, and the refined detections, from one pass of the box head."""
        given = Detections.unlabelled(self.detector.propose(view.features)) if public is None else public
        expected, count = self._boxes()[followed], len(followed)
        boxes, scores, hidden = self.detector.regress(view.features, np.concatenate([expected, given.boxes]))
        regressed = self.heads.regress(self.tracks, followed, expected, hidden[:count]) if self.heads else boxes[:count]
        return regressed, scores[:count], replace(given, boxes=boxes[count:], scores=scores[count:])

    def _follow(
        self, view: FrameFeatures, followed: np.ndarray, boxes: np.ndarray, scores: np.ndarray, seconds: float
    ) -> None:
        """Move tracks to their regressed boxes. Those that score low, or land on a better one, are lost."""
        seen = view.describe(boxes)
        fit = scores + iou(boxes, self._boxes()[followed]) + (seen * self.tracks.appearance[followed]).sum(axis=1)
        good = np.flatnonzero((scores >= self.settings.keep_score) & _in_view(boxes, view))
        good = good[suppress(boxes[good], fit[good], self.settings.track_overlap)]
        self.tracks.lost[followed] = True
        self._correct(followed[good], boxes[good], scores[good], seen[good], seconds)

    def _unexplained(self, candidates: Detections) -> Detections:
        """The distinct, confident candidates that lie on no followed track. The others give those tracks their rows."""
        settings, followed = self.settings, np.flatnonzero(~self.tracks.lost)
        candidates = candidates[candidates.usable() & (candidates.scores >= settings.keep_score)]
        overlaps = iou(self._boxes()[followed, None], candidates.boxes)
        tracks, found = match_globally((overlaps - 0.5) * (self.tracks.label[followed, None] == candidates.classes))
        self.tracks.row[followed[tracks]] = candidates.rows[found]
        distinct = suppress(candidates.boxes, candidates.scores, settings.detection_overlap)
        return candidates[distinct[(overlaps[:, distinct] <= settings.detection_overlap).all(axis=0)]]

    def _revive(self, view: FrameFeatures, candidates: Detections, seconds: float) -> Detections:
        """Give lost tracks the nearby candidates that look like them, and return the rest."""
        tracks = self.tracks
        lost = np.flatnonzero(tracks.lost & (tracks.gap <= self.settings.patience))
        seen = view.describe(candidates.boxes)
        distance = _distance(self._boxes()[lost, None], candidates.boxes, tracks.gap[lost, None])
        margin = tracks.appearance[lost] @ seen.T - self.settings.similarity
        allowed = (margin > 0) & (distance < 1) & (tracks.label[lost, None] == candidates.classes)
        revived, found = match_globally(allowed * (margin + 0.2 * (1 - distance)))
        self._correct(lost[revived], candidates.boxes[found], candidates.scores[found], seen[found], seconds)
        tracks.row[lost[revived]] = candidates.rows[found]
        return candidates[unmatched(len(candidates), found)]

    def _begin(self, view: FrameFeatures, newcomers: Detections) -> None:
        boxes = newcomers.boxes
        self._start(newcomers, state=self.life.start(boxes), score=newcomers.scores, appearance=view.describe(boxes))

    def _correct(
        self, rows: np.ndarray, boxes: np.ndarray, scores: np.ndarray, seen: np.ndarray, seconds: float
    ) -> None:
        tracks, rate = self.tracks, 1 - math.exp(-seconds / APPEARANCE_MEMORY)
        self.life.correct(tracks, rows, boxes)
        tracks.score[rows], tracks.appearance[rows] = scores, embeddings.average(tracks.appearance[rows], seen, rate)


def _in_view(boxes: np.ndarray, view: FrameFeatures) -> np.ndarray:
    """Which boxes have an area, and a fair share of it inside the image."""
    return intersection(boxes, np.array([0, 0, *view.features.image_size])) > np.maximum(0.2 * area(boxes), 1)


def _distance(expected: np.ndarray, boxes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """How far boxes lie from where tracks are expected, where 1 is as far as is likely after so long. Broadcasts."""
    expected, boxes = to_centres(expected), to_centres(boxes)
    offset = np.linalg.norm(boxes[..., :2] - expected[..., :2], axis=-1) / expected[..., 3]
    growth = np.log(boxes[..., 3] / expected[..., 3])
    return np.hypot(offset / (0.4 + 0.5 * seconds), growth / 0.5)
