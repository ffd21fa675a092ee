"""A constant-velocity Kalman filter for all tracks at once.

Each coordinate has its own position and velocity, so the covariance is three numbers and no matrix is inverted. Noise
is relative to the box, which makes the filter the same at any resolution, and time is in seconds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from relgraph.boxes import to_centres, to_corners

POSITION, VELOCITY = 0, 1  # a state's second axis; then come the variance, covariance and variance of these two
# Both conversions are linear, and as one product each they take a fraction of the time on a frame's few boxes.
_TO_CENTRES, _TO_CORNERS = to_centres(np.eye(4, dtype=np.float32)), to_corners(np.eye(4, dtype=np.float32))


def encode(boxes: np.ndarray) -> np.ndarray:
    """Corners as the coordinates that are filtered: the centre, and the logarithms of width and height."""
    points = boxes @ _TO_CENTRES
    np.log(points[..., 2:], out=points[..., 2:])
    return points


def decode(points: np.ndarray) -> np.ndarray:
    """The inverse of :func:`encode`."""
    return np.concatenate([points[..., :2], np.exp(points[..., 2:])], axis=-1) @ _TO_CORNERS


def warp_points(points: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """Move encoded boxes with the camera, by a 2x3 affine matrix."""
    zoom = np.log(abs(warp[0, 0] * warp[1, 1] - warp[0, 1] * warp[1, 0])) / 2
    return np.concatenate([points[..., :2] @ warp[:, :2].T + warp[:, 2], points[..., 2:] + zoom], axis=-1)


def warp_states(states: np.ndarray, warp: np.ndarray) -> None:
    """Move states with the camera, in place."""
    states[:, POSITION] = warp_points(states[:, POSITION], warp)
    states[:, VELOCITY, ..., :2] = states[:, VELOCITY, ..., :2] @ warp[:, :2].T


def predicted(state: np.ndarray, seconds: Any, acceleration: Any, diffusion: Any, damping: Any) -> tuple[Any, ...]:
    """The five parts of a state after some time. They lie along its first axis, as arrays or single numbers."""
    position, velocity, pp, pv, vv = state[0], state[1], state[2], state[3], state[4]
    fade, noise, carried = np.exp(-seconds * damping), seconds * acceleration, pv + seconds * vv
    pp = pp + seconds * (pv + carried) + (noise * (seconds**2 / 3) + seconds * diffusion)
    return (
        position + seconds * velocity,
        fade * velocity,
        pp,
        fade * carried + noise * (seconds / 2),
        fade**2 * vv + noise,
    )


def corrected(state: np.ndarray, measured: Any) -> tuple[Any, ...]:
    """The five parts of a state after a measurement of its position."""
    position, velocity, pp, pv, vv = state[0], state[1], state[2], state[3], state[4]
    innovation, position_gain, velocity_gain = measured - position, pp / (pp + 1), pv / (pp + 1)
    position, velocity = position + position_gain * innovation, velocity + velocity_gain * innovation
    return position, velocity, position_gain, velocity_gain, vv - velocity_gain * pv


@dataclass(frozen=True)
class KalmanFilter:
    """The noise model. States have shape ``(N, 5, ...)``, and each setting broadcasts over the trailing axes.

    Variances are in units of a measurement's variance.

    Attributes:
        acceleration: How much the velocity's variance grows in a second.
        diffusion: How much the position's variance grows in a second, besides that.
        damping: The rate at which velocity fades, per second.
        initial_speed: The variance of a new track's velocity.
    """

    acceleration: np.ndarray | float = 100.0
    diffusion: np.ndarray | float = 5.0
    damping: np.ndarray | float = 0.0
    initial_speed: np.ndarray | float = 400.0

    def start(self, points: np.ndarray) -> np.ndarray:
        """The states of new tracks, at rest."""
        states = np.zeros((len(points), 5, *points.shape[1:]))
        states[:, 0], states[:, 2], states[:, 4] = points, 1, self.initial_speed
        return states

    def predict(self, states: np.ndarray, seconds: np.ndarray | float) -> None:
        """Let time pass, in place: the same for all, or an array that broadcasts against the positions."""
        noise = self.acceleration, self.diffusion, self.damping
        states.swapaxes(0, 1)[...] = predicted(states.swapaxes(0, 1).copy(), seconds, *noise)

    @staticmethod
    def correct(states: np.ndarray, rows: np.ndarray, points: np.ndarray) -> None:
        """Take in a measurement for each of the given rows, in place."""
        states.swapaxes(0, 1)[:, rows] = corrected(states.swapaxes(0, 1).take(rows, axis=1), points)
