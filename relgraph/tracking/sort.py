"""Simple online and realtime tracking (Bewley et al. 2016)."""

import numpy as np

from relgraph.boxes import iou
from relgraph.motion.kalman import POSITION, KalmanFilter, decode, encode, warp_states
from relgraph.tracking.classic import ClassicTracker
from relgraph.tracking.scores import MIN_SCORE
from relgraph.tracking.settings import check_range

MOTION = KalmanFilter(
    acceleration=np.array([100.0, 100, 10, 10]), diffusion=np.array([20.0, 20, 5, 5]), damping=np.array([0.0, 0, 5, 5])
)


class SortTracker(ClassicTracker):
    """Predicts each box with a Kalman filter, and pairs predictions with detections for the largest total overlap.

    Args:
        frame_rate: Frames a second.
        image_size: Width and height in pixels. Not used.
        min_confidence: Boxes below this are ignored.
        start_confidence: Boxes below this may continue a track, but start none.
        patience: For how many seconds a track may be missed.
        min_overlap: The intersection over union that a match must exceed.
        min_score: Boxes whose score, as a probability, is under this are ignored.
    """

    def __init__(
        self,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        min_confidence: float = 0.4,
        start_confidence: float = 0.6,
        patience: float = 2.0,
        min_overlap: float = 0.2,
        min_score: float = MIN_SCORE,
    ) -> None:
        check_range(0, 1, min_overlap=min_overlap)
        self.min_overlap = min_overlap
        super().__init__(frame_rate, image_size, min_confidence, start_confidence, patience, min_score)

    def _new_states(self, boxes: np.ndarray) -> np.ndarray:
        return MOTION.start(encode(boxes))

    def _predict(self, seconds: float, warp: np.ndarray | None) -> None:
        if warp is not None:
            warp_states(self.tracks.state, warp)
        MOTION.predict(self.tracks.state, seconds)

    def _gains(self, boxes: np.ndarray) -> np.ndarray:
        return iou(self._boxes()[:, None], boxes) - self.min_overlap

    def _correct(self, rows: np.ndarray, boxes: np.ndarray) -> None:
        MOTION.correct(self.tracks.state, rows, encode(boxes))

    def _boxes(self) -> np.ndarray:
        return decode(self.tracks.state[:, POSITION])
