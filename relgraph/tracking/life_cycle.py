"""How Tracktor's tracks move, are lost and end: the same when it tracks and when its heads are trained."""

from typing import Any

import numpy as np

from relgraph.motion import kalman
from relgraph.tracking.table import Table

MOVING = kalman.KalmanFilter(
    acceleration=np.array([300.0, 100.0, 10.0, 10.0]),
    diffusion=np.array([20.0, 20.0, 10.0, 10.0]),
    damping=np.array([0.0, 0.5, 4.0, 2.0]),
    initial_speed=np.array([1000.0, 200.0, 10.0, 10.0]),
)
STILL = kalman.KalmanFilter(acceleration=0, diffusion=1e9, initial_speed=0)  # a box stays where it was last seen


class LifeCycle:
    """The steps, on a table that has these :meth:`columns` and ``gap``. The caller decides which tracks are seen.

    Args:
        patience: For how many seconds a lost track is kept.
        motion: Whether boxes move at their own velocity, and are smoothed.
    """

    def __init__(self, patience: float, motion: bool = True) -> None:
        self.patience, self.filter = patience, MOVING if motion else STILL

    def columns(self) -> dict[str, Any]:
        """The columns that the steps keep, each with its default value."""
        return {"state": np.zeros((5, 4)), "lost": False}

    def boxes(self, tracks: Table) -> np.ndarray:
        """The motion model's boxes."""
        return kalman.decode(tracks.state[:, kalman.POSITION])

    def predict(self, tracks: Table, warp: np.ndarray, seconds: float) -> np.ndarray:
        """Move every box with the camera, and then at its own velocity. Returns the boxes between the two."""
        kalman.warp_states(tracks.state, warp)
        previous = self.boxes(tracks)
        self.filter.predict(tracks.state, seconds)
        return previous

    def correct(self, tracks: Table, rows: np.ndarray, boxes: np.ndarray) -> None:
        """Take in the boxes at which some tracks were seen."""
        self.filter.correct(tracks.state, rows, kalman.encode(boxes))
        tracks.gap[rows], tracks.lost[rows] = 0, False

    def start(self, boxes: np.ndarray) -> np.ndarray:
        """The ``state`` of new tracks."""
        return self.filter.start(kalman.encode(boxes))

    def end(self, tracks: Table, in_view: np.ndarray | bool = True) -> None:
        """Forget the lost tracks that have been gone too long, or have left the image."""
        tracks.keep(~tracks.lost | (tracks.gap <= self.patience) & in_view)
