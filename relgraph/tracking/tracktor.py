"""Tracktor (Bergmann et al., 2019): each track's box is regressed onto the next frame by the detector's own head."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from relgraph.appearance import embeddings, histograms
from relgraph.boxes import area, intersection, iou, to_centres
from relgraph.detection.faster_rcnn import Detector, Regression, suppress
from relgraph.detection.loading import require_faster_rcnn
from relgraph.errors import InputError
from relgraph.motion import kalman
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.detections import Detections
from relgraph.tracking.frame_features import FeatureExtractor, FrameFeatures
from relgraph.tracking.matching import match_globally, unmatched
from relgraph.tracking.result import Tracks
from relgraph.tracking.stream import Frame

MOVING = kalman.KalmanFilter(
    acceleration=np.array([300.0, 100.0, 10.0, 10.0]),
    diffusion=np.array([20.0, 20.0, 10.0, 10.0]),
    damping=np.array([0.0, 0.5, 4.0, 2.0]),
    initial_speed=np.array([1000.0, 200.0, 10.0, 10.0]),
)
STILL = kalman.KalmanFilter(acceleration=0, diffusion=1e9, initial_speed=0)  # a box stays where it was last seen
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


class Tracktor(OnlineTracker):
    """Tracking by regression, with camera alignment, a motion model and re-identification.

    Boxes passed to ``update`` are public detections: the head refines and rescores them, and only they start tracks.
    Without them the detector's own proposals do. A frame costs one backbone pass and one pass of the box head.

    Args:
        detector: A Faster R-CNN. By default the compact one.
        frame_rate: Frames a second.
        image_size: Not needed, since the frames tell it.
        settings: Any of :class:`TracktorSettings`.
    """

    needs_images = True

    def __init__(
        self,
        detector: Detector | None = None,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        **settings: Any,
    ) -> None:
        self.settings = TracktorSettings(**settings)
        self.detector = require_faster_rcnn(detector)
        self.filter = MOVING if self.settings.motion else STILL
        super().__init__(frame_rate, image_size)

    def reset(self) -> None:
        super().reset()
        self.extractor = FeatureExtractor()

    def _columns(self) -> dict[str, Any]:
        look = np.zeros(histograms.LENGTH, np.float32)
        return {"state": np.zeros((5, 4)), "score": 0.0, "lost": False, "look": look}

    def _step(self, frame: Frame) -> Tracks:
        sight = self.extractor.extract(frame.image, self.detector)
        self._predict(self._camera_motion(frame, sight), frame.seconds)
        followed = np.flatnonzero(~self.tracks.lost)
        regressed, candidates = self._regress(sight, followed, frame.detections)
        self._follow(sight, followed, regressed, frame.seconds)
        newcomers = self._revive(sight, self._unexplained(candidates), frame.seconds)
        self._begin(sight, newcomers[(newcomers.rows >= 0) | (newcomers.scores >= self.settings.start_score)])
        self._end(sight)
        return self._report(self.tracks.gap <= self.settings.coast, self._boxes(), self.tracks.score)

    def _boxes(self) -> np.ndarray:
        return kalman.decode(self.tracks.state[:, kalman.POSITION])

    def _camera_motion(self, frame: Frame, sight: FrameFeatures) -> np.ndarray:
        if frame.warp is not None:
            return frame.warp
        return sight.warp if self.settings.align else np.eye(2, 3)

    def _predict(self, warp: np.ndarray, seconds: float) -> None:
        """Move every box with the camera, and then at its own velocity."""
        kalman.warp_states(self.tracks.state, warp)
        self.filter.predict(self.tracks.state, seconds)

    def _regress(
        self, sight: FrameFeatures, followed: np.ndarray, public: Detections | None
    ) -> tuple[Regression, Detections]:
        """Send the followed tracks and the detections through the box head together."""
        given = Detections.unlabelled(self.detector.propose(sight.features)) if public is None else public
        answer = self.detector.regress(sight.features, np.concatenate([self._boxes()[followed], given.boxes]))
        count = len(followed)
        candidates = replace(given, boxes=answer.boxes[count:], scores=answer.scores[count:])
        return Regression(answer.boxes[:count], answer.scores[:count], answer.hidden[:count]), candidates

    def _follow(self, sight: FrameFeatures, followed: np.ndarray, regressed: Regression, seconds: float) -> None:
        """Move tracks to their regressed boxes. Those that score low, or land on a better one, are lost."""
        boxes, scores, _ = regressed
        looks = sight.describe(boxes)
        fit = scores + iou(boxes, self._boxes()[followed]) + (looks * self.tracks.look[followed]).sum(axis=1)
        good = np.flatnonzero((scores >= self.settings.keep_score) & _in_view(boxes, sight))
        good = good[suppress(boxes[good], fit[good], self.settings.track_overlap)]
        self.tracks.lost[followed] = True
        self._correct(followed[good], boxes[good], scores[good], looks[good], seconds)

    def _unexplained(self, candidates: Detections) -> Detections:
        """The distinct, confident candidates that lie on no followed track. The others give those tracks their rows."""
        settings, followed = self.settings, np.flatnonzero(~self.tracks.lost)
        candidates = candidates[candidates.usable() & (candidates.scores >= settings.keep_score)]
        overlaps = iou(self._boxes()[followed, None], candidates.boxes)
        tracks, found = match_globally((overlaps - 0.5) * (self.tracks.label[followed, None] == candidates.classes))
        self.tracks.row[followed[tracks]] = candidates.rows[found]
        distinct = suppress(candidates.boxes, candidates.scores, settings.detection_overlap)
        return candidates[distinct[(overlaps[:, distinct] <= settings.detection_overlap).all(axis=0)]]

    def _revive(self, sight: FrameFeatures, candidates: Detections, seconds: float) -> Detections:
        """Give lost tracks the nearby candidates that look like them, and return the rest."""
        tracks = self.tracks
        lost = np.flatnonzero(tracks.lost & (tracks.gap <= self.settings.patience))
        looks = sight.describe(candidates.boxes)
        distance = _distance(self._boxes()[lost, None], candidates.boxes, tracks.gap[lost, None])
        likeness = tracks.look[lost] @ looks.T - self.settings.similarity
        allowed = (likeness > 0) & (distance < 1) & (tracks.label[lost, None] == candidates.classes)
        revived, found = match_globally(allowed * (likeness + 0.2 * (1 - distance)))
        self._correct(lost[revived], candidates.boxes[found], candidates.scores[found], looks[found], seconds)
        tracks.row[lost[revived]] = candidates.rows[found]
        return candidates[unmatched(len(candidates), found)]

    def _begin(self, sight: FrameFeatures, newcomers: Detections) -> None:
        state = self.filter.start(kalman.encode(newcomers.boxes))
        self._start(newcomers, state=state, score=newcomers.scores, look=sight.describe(newcomers.boxes))

    def _end(self, sight: FrameFeatures) -> None:
        """Forget lost tracks that have left the image, or have been gone too long."""
        tracks = self.tracks
        tracks.keep(~tracks.lost | (tracks.gap <= self.settings.patience) & _in_view(self._boxes(), sight))

    def _correct(
        self, rows: np.ndarray, boxes: np.ndarray, scores: np.ndarray, looks: np.ndarray, seconds: float
    ) -> None:
        tracks, kept = self.tracks, math.exp(-seconds / APPEARANCE_MEMORY)
        self.filter.correct(tracks.state, rows, kalman.encode(boxes))
        tracks.look[rows] = embeddings.average(tracks.look[rows], looks, 1 - kept)
        tracks.score[rows], tracks.gap[rows], tracks.lost[rows] = scores, 0, False


def _in_view(boxes: np.ndarray, sight: FrameFeatures) -> np.ndarray:
    """Which boxes have an area, and a fair share of it inside the image."""
    return intersection(boxes, np.array([0, 0, *sight.features.image_size])) > np.maximum(0.2 * area(boxes), 1)


def _distance(expected: np.ndarray, boxes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """How far boxes lie from where tracks are expected, where 1 is as far as is likely after so long. Broadcasts."""
    expected, boxes = to_centres(expected), to_centres(boxes)
    offset = np.linalg.norm(boxes[..., :2] - expected[..., :2], axis=-1) / expected[..., 3]
    growth = np.log(boxes[..., 3] / expected[..., 3])
    return np.hypot(offset / (0.4 + 0.5 * seconds), growth / 0.5)
