"""Local and global matching: the trackers that know only where each object was last seen."""

import numpy as np

from relgraph.motion.kalman import decode, encode, warp_points
from relgraph.tracking.classic import ClassicTracker
from relgraph.tracking.matching import match_greedily
from relgraph.tracking.scores import MIN_SCORE
from relgraph.tracking.settings import check_range


class HungarianTracker(ClassicTracker):
    """Global matching: pairs tracks with boxes so that the sum of their distances is smallest.

    The distance is the mean shift of a box's two corners, in heights of the track's box.

    Args:
        frame_rate: Frames a second.
        image_size: Width and height in pixels. Not used.
        min_confidence: Boxes below this are ignored.
        start_confidence: Boxes below this may continue a track, but start none.
        patience: For how many seconds a track may be missed.
        tolerance: The distance within which a box can continue a track that was seen an instant ago.
        speed: How much that distance grows in a second.
        min_score: Boxes whose score, as a probability, is under this are ignored.
    """

    def __init__(
        self,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        min_confidence: float = 0.4,
        start_confidence: float = 0.7,
        patience: float = 1.0,
        tolerance: float = 0.3,
        speed: float = 0.5,
        min_score: float = MIN_SCORE,
    ) -> None:
        check_range(0.001, tolerance=tolerance)
        check_range(0, speed=speed)
        self.tolerance, self.speed = tolerance, speed
        super().__init__(frame_rate, image_size, min_confidence, start_confidence, patience, min_score)

    def _new_states(self, boxes: np.ndarray) -> np.ndarray:
        return boxes

    def _predict(self, seconds: float, warp: np.ndarray | None) -> None:
        if warp is not None:
            self.tracks.state = decode(warp_points(encode(self.tracks.state), warp))

    def _gains(self, boxes: np.ndarray) -> np.ndarray:
        """A cone around each track. It widens and flattens while the track is missed, so recent tracks come first."""
        last = self.tracks.state
        x1, y1, x2, y2 = (last.T[:, :, None] - boxes.T[:, None]) ** 2
        distance = (np.sqrt(x1 + y1) + np.sqrt(x2 + y2)) / (2 * (last[:, 3:] - last[:, 1:2]))
        reach = self.tolerance + self.speed * self.tracks.gap[:, None]
        return (reach - distance) / reach**2

    def _correct(self, rows: np.ndarray, boxes: np.ndarray) -> None:
        self.tracks.state[rows] = boxes

    def _boxes(self) -> np.ndarray:
        return self.tracks.state


class GreedyTracker(HungarianTracker):
    """Local matching: pairs the nearest track and box, then the nearest that are left. The settings are the same."""

    _match = staticmethod(match_greedily)
