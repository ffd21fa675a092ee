"""What a stream's tracks show together over some seconds: how steadily they move, and the ground that they stand on."""

import math
from typing import Any

import numpy as np

from relgraph.compiled import compiled, compiled_part
from relgraph.motion.kalman import POSITION, VELOCITY
from relgraph.tracking.relation.history import USUAL_HEIGHT
from relgraph.tracking.relation.motion import AGILE, SLOW, STEADY

SWERVE_SECONDS, GROUND_SECONDS = 4.0, 1.5  # for which the sums remember
OWN, SHARED, WEIGHT = 0, 1, 2  # a scene's ``swerves``: the first two are rows, and the weight follows x and y


@compiled
def survey(tracks: np.ndarray, scenes: np.ndarray) -> None:
    """Add this frame's tracks to their scenes' fading sums."""
    for scene in scenes:
        rate = min(scene.seconds / SWERVE_SECONDS, 0.25)
        kept, total = 1 - min(scene.seconds / GROUND_SECONDS, 0.5), np.zeros(3)
        if scene.tracks[0] == scene.tracks[1]:  # it forgets at once, so that empty frames need no step
            rate, kept = 1.0, 0.0
        for part in range(6):
            scene.ground[part] *= kept
        for part in range(3):
            scene.swerves[OWN, part] *= 1 - rate
            scene.swerves[SHARED, part] *= 1 - rate
        for track in tracks[scene.tracks[0] : scene.tracks[1]]:
            if track.streak:
                foot, height = _stance(track)
                weight = track.belief**2 / height**2
                for part, term in enumerate((1.0, foot, height, foot**2, foot * height, height**2)):
                    scene.ground[part] += weight * term
            if track.streak >= 3 and track.age > 0.5:
                for part in range(3):
                    swerve = 1.0 if part == WEIGHT else _swerve(track, part) * scene.scale / USUAL_HEIGHT
                    swerve = track.belief * min(max(swerve, -2.0), 2.0)
                    scene.swerves[OWN, part] += rate * swerve**2
                    scene.swerves[SHARED, part] += rate * 2 * swerve * total[part]
                    total[part] += swerve


@compiled_part
def unrest(scene: Any, axis: int) -> tuple[float, float]:
    """How far tracks usually swerve, in usual heights a second, and the share of it that any two have in common.

    That share is near 0 under a camera that stands still, and near 1 under one that is carried.
    """
    own, shared = scene.swerves[OWN], scene.swerves[SHARED]
    variance = (own[axis] + 1e-3) / (own[WEIGHT] + 0.01)
    return math.sqrt(variance), min(max(shared[axis] / (shared[WEIGHT] + 0.1) / variance, -1.0), 1.0)


@compiled_part
def stature(track: Any, scene: Any) -> tuple[float, float]:
    """The share of a track's height above that of others whose feet are as low in the image, and its usual size."""
    sums = scene.ground
    if not sums[0] > 1e-30:
        return 0.0, 0.5
    foot, height = _stance(track)
    mean_foot, mean_height = sums[1] / sums[0], sums[2] / sums[0]
    covariance = sums[4] / sums[0] - mean_foot * mean_height
    slope = covariance / (sums[3] / sums[0] - mean_foot**2 + (0.05 * mean_height) ** 2)
    left = max(1 - (sums[2] * mean_height + slope * covariance * sums[0]) / sums[5], 0.0)
    return 1 - (mean_height + slope * (foot - mean_foot)) / height, math.sqrt(left + 0.03**2)


@compiled_part
def _swerve(track: Any, axis: int) -> float:
    return track.filters[VELOCITY, STEADY, axis] - track.filters[VELOCITY, SLOW, axis]


@compiled_part
def _stance(track: Any) -> tuple[float, float]:
    height = math.exp(track.filters[POSITION, AGILE, 3])
    return track.filters[POSITION, AGILE, 1] + height / 2, height
