"""The camera's shift and zoom from boxes alone: the motion that lays most expected boxes on detections.

Boxes are points, as :func:`relgraph.motion.kalman.encode` makes them. A motion is a zoom and then a shift in x and y.
"""

import math

import numpy as np

from relgraph.compiled import compiled_part, keep_least

Motion = tuple[float, float, float]

STILL: Motion = (1.0, 0.0, 0.0)
GOOD_FIT = 0.75  # above it, the camera is not looked for
NEARBY = 24  # detections that each box may have become
SEEDS, GUESSES = 6, 10  # so many boxes each propose a motion for so many of their nearest detections
REFINED = 3  # of the best proposals


def as_warp(motion: np.ndarray) -> np.ndarray:
    """A motion as a 2x3 affine matrix."""
    return np.array([[motion[0], 0, motion[1]], [0, motion[0], motion[2]]])


@compiled_part
def find_motion(expected: np.ndarray, weights: np.ndarray, found: np.ndarray) -> tuple[Motion, float, float]:
    """The best motion, and how well the weighted boxes fit without it and with it, from 0 to 1."""
    inverse_sizes = np.empty((len(expected), 2))
    for row in range(len(expected)):
        inverse_sizes[row, 0], inverse_sizes[row, 1] = math.exp(-expected[row, 2]), math.exp(-expected[row, 3])
    before = _improve(STILL, 1.0, expected, inverse_sizes, weights, found.reshape((1, len(found), 4)))[0]
    if before > GOOD_FIT:
        return STILL, before, before

    near = _nearest(expected, found)
    starts, fits = [STILL] * (REFINED + 1), [0.0] * REFINED + [1.0]
    for seed in range(0, len(expected), max(len(expected) // SEEDS, 1)):
        for guess in near[seed, :GUESSES]:
            ratio = math.exp(guess[3] - expected[seed, 3])
            for zoom in (1.0, ratio):
                if 0.7 < ratio < 1.4:
                    motion = zoom, guess[0] - zoom * expected[seed, 0], guess[1] - zoom * expected[seed, 1]
                    fit, worst = _improve(motion, 2.0, expected, inverse_sizes, weights, near)[0], fits.index(min(fits))
                    if fit > fits[worst]:
                        starts[worst], fits[worst] = motion, fit

    best, after = STILL, before
    for motion in starts:
        for tolerance in (4.0, 2.0, 1.0, 1.0):
            motion = _improve(motion, tolerance, expected, inverse_sizes, weights, near)[1]
        fit = _improve(motion, 1.0, expected, inverse_sizes, weights, near)[0]
        if fit > after:
            best, after = motion, fit
    return best, before, after


@compiled_part
def _nearest(expected: np.ndarray, found: np.ndarray) -> np.ndarray:
    """For each box the nearest detections, the nearest first. A difference in height counts as distance."""
    count = min(NEARBY, len(found))
    rows, distances, near = np.empty(count, np.int64), np.empty(count), np.empty((len(expected), count, 4))
    for row, box in enumerate(expected):
        height = math.exp(box[3])
        for other, point in enumerate(found):
            distance = (point[0] - box[0]) ** 2 + (point[1] - box[1]) ** 2 + (3 * height * (point[3] - box[3])) ** 2
            keep_least(distances, rows, min(other, count), distance, other)
        for place in range(count):
            for axis in range(4):
                near[row, place, axis] = found[rows[place], axis]
    return near


@compiled_part
def _improve(
    motion: Motion,
    tolerance: float,
    expected: np.ndarray,
    inverse_sizes: np.ndarray,
    weights: np.ndarray,
    near: np.ndarray,
) -> tuple[float, Motion]:
    """How well a motion fits, and the least-squares motion of each box onto the detection that then fits it best.

    ``near`` holds the detections to choose from, for each box or once for all.
    """
    zoom, log_zoom = motion[0], math.log(motion[0])
    fit = whole = total = x = y = to_x = to_y = products = squares = 0.0
    for row, box in enumerate(expected):
        moved_x, moved_y, moved_height = zoom * box[0] + motion[1], zoom * box[1] + motion[2], box[3] + log_zoom
        across, down = inverse_sizes[row, 0] / (0.3 * zoom), inverse_sizes[row, 1] / (0.15 * zoom)
        least, best, own = math.inf, 0, near[min(row, len(near) - 1)]
        for place in range(len(own)):
            error = ((own[place, 0] - moved_x) * across) ** 2 + ((own[place, 1] - moved_y) * down) ** 2
            error += ((own[place, 3] - moved_height) * (1 / 0.15)) ** 2
            if error < least:
                least, best = error, place
        point, agreement = own[best], weights[row] / (1 + (least / tolerance) ** 2)
        fit, whole = fit + agreement, whole + weights[row]
        weight = agreement * inverse_sizes[row, 0] * inverse_sizes[row, 1]  # a small box is located to fewer pixels
        total, x, y = total + weight, x + weight * box[0], y + weight * box[1]
        to_x, to_y = to_x + weight * point[0], to_y + weight * point[1]
        products += weight * (box[0] * point[0] + box[1] * point[1]) + 4 * agreement * math.exp(point[3] - box[3])
        squares += weight * (box[0] ** 2 + box[1] ** 2) + 4 * agreement
    if not total > 1e-12:
        return 0.0, motion
    zoom = (products - (x * to_x + y * to_y) / total) / (squares - (x * x + y * y) / total)
    zoom = min(max(zoom, 0.5), 2.0) if zoom == zoom else 1.0
    return fit / whole, (zoom, (to_x - zoom * x) / total, (to_y - zoom * y) / total)
