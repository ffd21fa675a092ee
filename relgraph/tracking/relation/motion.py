"""Where a track may be: three Kalman filters, its last detection, and how far others have strayed while it was hidden.

The network weighs these hypotheses and adds a residual, and nothing it says flows back into them. They are offsets in
a track's *local* coordinates: from the agile filter's box, in units of that box's width and height.
"""

import math
from typing import Any

import numpy as np

from relgraph.compiled import compiled, compiled_part
from relgraph.motion import kalman
from relgraph.motion.kalman import POSITION, VELOCITY

Point = tuple[float, float, float, float]

SLOW, STEADY, AGILE = 0, 1, 2  # for the long view of a walk, for its turns, and for dancing and sport
ACCELERATION = np.array([[3, 1.5, 0.02, 0.02], [60, 60, 3, 3], [6000, 6000, 300, 300]])
DIFFUSION = np.array([[6, 3, 0.15, 0.15], [4, 4, 8, 8], [60, 60, 100, 100]])
DAMPING = np.array([[0, 0, 0, 0], [0, 0, 0.5, 0.5], [2.5, 2.5, 4, 4]])
INITIAL_SPEED = np.array([[150, 40, 0.2, 0.2], [800, 400, 10, 10], [3000, 2000, 100, 100]])
SCENE, NEIGHBOURS = 0, 1  # a hidden track drifts with everyone, or with the neighbours who kept its pace
RESIDUAL = 2  # after a correction's position and velocity
HYPOTHESES = 5

_predicted, _corrected = compiled_part(kalman.predicted), compiled_part(kalman.corrected)


def warp_tracks(tracks: np.ndarray, warp: np.ndarray) -> None:
    """Move tracks with the camera, by a 2x3 affine matrix."""
    kalman.warp_states(tracks["filters"], warp)
    tracks["last"] = kalman.warp_points(tracks["last"], warp)


@compiled_part
def start(track: Any, point: np.ndarray) -> None:
    """Put a new track at rest on a detection."""
    for axis in range(4):
        track.last[axis] = point[axis]
        for kind in range(3):
            state = track.filters[:, kind, axis]
            state[0], state[2], state[4] = point[axis], 1, INITIAL_SPEED[kind, axis]


@compiled_part
def predict(track: Any, seconds: float) -> None:
    """Let time pass."""
    for kind in range(3):
        for axis in range(4):
            state = track.filters[:, kind, axis]
            noise = ACCELERATION[kind, axis], DIFFUSION[kind, axis], DAMPING[kind, axis]
            state[0], state[1], state[2], state[3], state[4] = _predicted(state, seconds, *noise)
    for axis in range(2):
        for source in range(2):
            track.drift[source, POSITION, axis] += seconds * track.drift[source, VELOCITY, axis]
        for part in range(3):
            track.correction[part, axis] = 0


@compiled_part
def correct(track: Any, point: np.ndarray) -> None:
    """Take in a detection."""
    for axis in range(4):
        track.last[axis] = point[axis]
        for kind in range(3):
            state = track.filters[:, kind, axis]
            new = _corrected(state, point[axis])
            if kind == STEADY and axis < 2:
                track.correction[POSITION, axis] = new[POSITION] - state[POSITION]
                track.correction[VELOCITY, axis] = new[VELOCITY] - state[VELOCITY]
                track.correction[RESIDUAL, axis] = point[axis] - new[POSITION]
            state[0], state[1], state[2], state[3], state[4] = new


@compiled
def drift(tracks: np.ndarray, scenes: int, edges: np.ndarray, distances: np.ndarray, with_scene: bool) -> None:
    """Pass the corrections of trusted tracks to the hidden: everyone's for the camera, neighbours' for a group."""
    trust, height = np.empty(len(tracks)), np.empty(len(tracks))
    common, common_weight = np.zeros((scenes, 3, 2)), np.zeros(scenes)
    for row, track in enumerate(tracks):
        trust[row], height[row] = (track.streak >= 3) * min(3 * track.credit, 1.0), units(track)[1]
        weight = trust[row] * with_scene / height[row]  # a small box is located to fewer pixels
        common_weight[track.scene] += weight
        _add(common[track.scene], weight, track.correction)

    heard, heard_weight = np.zeros((len(tracks), 3, 2)), np.zeros(len(tracks))
    for edge in range(len(distances)):
        sender, receiver = edges[0, edge], edges[1, edge]
        theirs, own = tracks[sender].filters[VELOCITY, STEADY], tracks[receiver].filters[VELOCITY, STEADY]
        apart = 0.0
        for axis in range(2):
            apart += (theirs[axis] / height[sender] - own[axis] / height[receiver]) ** 2
        weight = trust[sender] * math.exp(-(distances[edge] ** 2) / 100 - 20 * apart)
        heard_weight[receiver] += weight
        _add(heard[receiver], weight, tracks[sender].correction)

    for row, track in enumerate(tracks):
        for part in range(3):
            for axis in range(2):
                everyone = common[track.scene, part, axis] / (common_weight[track.scene] + 1e-9)
                near = (heard[row, part, axis] + 0.1 * everyone) / (heard_weight[row] + 0.1)
                sums = track.drift[:, part, axis]
                if part == RESIDUAL:
                    sums[SCENE], sums[NEIGHBOURS] = everyone, near
                elif track.gap > 0:
                    sums[SCENE], sums[NEIGHBOURS] = sums[SCENE] + everyone, sums[NEIGHBOURS] + near
                else:
                    sums[SCENE] = sums[NEIGHBOURS] = 0


@compiled_part
def _add(total: np.ndarray, weight: float, correction: np.ndarray) -> None:
    for part in range(3):
        for axis in range(2):
            total[part, axis] += weight * correction[part, axis]


@compiled_part
def units(track: Any) -> Point:
    """What one step along each local coordinate is in a point's coordinates."""
    return math.exp(track.filters[POSITION, AGILE, 2]), math.exp(track.filters[POSITION, AGILE, 3]), 1.0, 1.0


def to_local(tracks: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A point for each track, in that track's local coordinates."""
    origins = tracks["filters"][:, POSITION, AGILE]
    return (points - origins) / np.exp(origins[:, [2, 3, 2, 3]] * [1, 1, 0, 0])


@compiled
def locate(tracks: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The inverse of :func:`to_local`."""
    points = np.empty((len(tracks), 4))
    for row, track in enumerate(tracks):
        unit = units(track)
        for axis in range(4):
            points[row, axis] = track.filters[POSITION, AGILE, axis] + unit[axis] * offsets[row, axis]
    return points


@compiled
def anchors(tracks: np.ndarray) -> np.ndarray:
    """A plain guess at each track's point, for building the graph and finding candidates."""
    points = np.empty((len(tracks), 4))
    for row, track in enumerate(tracks):
        for axis in range(4):
            position = track.filters[POSITION, :, axis]
            onward = (position[SLOW] + position[STEADY]) / 2
            if axis < 2:
                onward += track.drift[NEIGHBOURS, POSITION, axis]
            points[row, axis] = position[AGILE] + min(2 * track.gap, 0.7) * (onward - position[AGILE])
    return points


@compiled
def hypotheses(tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slower filters, the last detection and the two drifts in local coordinates, and each box's size."""
    offsets, sizes = np.zeros((len(tracks), HYPOTHESES, 4), np.float32), np.empty((len(tracks), 2), np.float32)
    for row, track in enumerate(tracks):
        unit = units(track)
        sizes[row, 0], sizes[row, 1] = unit[0], unit[1]
        for axis in range(4):
            position, own = track.filters[POSITION, :, axis], offsets[row, :, axis]
            own[0] = (position[SLOW] - position[AGILE]) / unit[axis]
            own[1] = (position[STEADY] - position[AGILE]) / unit[axis]
            own[2] = (track.last[axis] - position[AGILE]) / unit[axis]
            for source in range(2 if axis < 2 else 0):
                own[3 + source] = (track.drift[source, POSITION, axis] + track.drift[source, RESIDUAL, axis]) / unit[
                    axis
                ]
    return offsets, sizes
