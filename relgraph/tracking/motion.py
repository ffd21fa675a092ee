"""Where a track may be: three Kalman filters, its last detection, and how far others have strayed while it was hidden.

The network weighs these hypotheses and adds a residual, and nothing it says flows back into them. They are offsets in
a track's *local* coordinates: from the agile filter's box, in units of that box's width and height.
"""

from typing import Any

import numpy as np

from relgraph.motion.kalman import POSITION, VELOCITY, KalmanFilter, warp_points, warp_states
from relgraph.tracking.table import Table

SLOW, STEADY, AGILE = 0, 1, 2  # for the long view of a walk, for its turns, and for dancing and sport
FILTERS = KalmanFilter(
    acceleration=np.array([[3, 1.5, 0.02, 0.02], [60, 60, 3, 3], [6000, 6000, 300, 300]]),
    diffusion=np.array([[6, 3, 0.15, 0.15], [4, 4, 8, 8], [60, 60, 100, 100]]),
    damping=np.array([[0, 0, 0, 0], [0, 0, 0.5, 0.5], [2.5, 2.5, 4, 4]]),
    initial_speed=np.array([[150, 40, 0.2, 0.2], [800, 400, 10, 10], [3000, 2000, 100, 100]]),
)
SCENE, COMPANY = 0, 1  # a hidden track drifts with everyone, or with the neighbours who kept its pace


def columns() -> dict[str, Any]:
    """The columns of the track table that this module keeps."""
    return {
        "filters": np.zeros((5, 3, 4)),
        "last": np.zeros(4),
        "surprise": np.zeros((3, 2)),  # this frame's change to the steady position and velocity, and what was left
        "drift": np.zeros((2, 3, 2)),  # the surprises of the scene and of the company, summed while hidden
    }


def start(points: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of new tracks."""
    return {"filters": FILTERS.start(points[:, None].repeat(3, axis=1)), "last": points}


def predict(tracks: Table, seconds: float, warp: np.ndarray | None) -> None:
    """Move all tracks on to the next frame."""
    if warp is not None:
        warp_states(tracks.filters, warp)
        tracks.last = warp_points(tracks.last, warp)
    FILTERS.predict(tracks.filters, seconds)
    tracks.drift[:, :, POSITION] += seconds * tracks.drift[:, :, VELOCITY]
    tracks.surprise[:] = 0


def correct(tracks: Table, rows: np.ndarray, points: np.ndarray) -> None:
    """Take in the detections of the matched tracks."""
    before = tracks.filters[rows, :2, STEADY, :2]
    FILTERS.correct(tracks.filters, rows, points[:, None])
    after = tracks.filters[rows, :2, STEADY, :2]
    tracks.surprise[rows] = np.concatenate([after - before, points[:, None, :2] - after[:, :1]], axis=1)
    tracks.last[rows] = points


def drift(tracks: Table, trust: np.ndarray, edges: np.ndarray, closeness: np.ndarray, scene: bool) -> None:
    """Pass the surprises of trusted tracks to the hidden: everyone's for the camera, neighbours' for a group."""
    surprise = tracks.surprise.reshape(-1, 6)
    height = np.exp(origins(tracks)[:, 3])
    weight = trust * scene / height  # a small box is located to fewer pixels
    common = weight @ surprise / (weight.sum() + 1e-9)

    sender, receiver = edges
    pace = tracks.filters[:, VELOCITY, STEADY, :2] / height[:, None]
    influence = trust[sender] * closeness * np.exp(-20 * ((pace[sender] - pace[receiver]) ** 2).sum(1))
    heard = np.array([np.bincount(receiver, part, len(tracks)) for part in influence * surprise.T[:, sender]]).T
    company = (heard + 0.1 * common) / (np.bincount(receiver, influence, len(tracks))[:, None] + 0.1)

    tracks.drift[:, :, 2] = 0
    tracks.drift[:, SCENE] += common.reshape(3, 2)
    tracks.drift[:, COMPANY] += company.reshape(-1, 3, 2)
    tracks.drift[tracks.gap == 0, :, :2] = 0


def origins(tracks: Table) -> np.ndarray:
    """The encoded box at the origin of each track's local coordinates."""
    return tracks.filters[:, POSITION, AGILE]


def units(tracks: Table) -> np.ndarray:
    """What one step along each local coordinate is in encoded coordinates."""
    unit = np.ones((len(tracks), 4))
    unit[:, :2] = np.exp(origins(tracks)[:, 2:])
    return unit


def anchors(tracks: Table) -> np.ndarray:
    """A plain guess at each encoded box, for building the graph and finding candidates."""
    onward = (tracks.filters[:, POSITION, SLOW] + tracks.filters[:, POSITION, STEADY]) / 2
    onward[:, :2] += tracks.drift[:, COMPANY, POSITION]
    return origins(tracks) + np.minimum(2 * tracks.gap, 0.7)[:, None] * (onward - origins(tracks))


def hypotheses(tracks: Table, unit: np.ndarray) -> np.ndarray:
    """The slower filters, the last detection and the two drifts in local coordinates, ``(N, 5, 4)``."""
    offsets = np.zeros((len(tracks), 5, 4))
    offsets[:, :2] = tracks.filters[:, POSITION, :AGILE] - origins(tracks)[:, None]
    offsets[:, 2] = tracks.last - origins(tracks)
    offsets[:, 3:, :2] = tracks.drift[:, :, POSITION] + tracks.drift[:, :, 2]
    return offsets / unit[:, None]
