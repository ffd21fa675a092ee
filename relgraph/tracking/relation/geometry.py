"""Single boxes, for compiled loops."""

import math

import numpy as np

from relgraph import boxes
from relgraph.compiled import compiled_part

Box = tuple[float, float, float, float]

_shared_length = compiled_part(boxes.shared_length)


@compiled_part
def corners(point: np.ndarray) -> Box:
    """An encoded box as corners."""
    half_width, half_height = math.exp(point[2]) / 2, math.exp(point[3]) / 2
    return point[0] - half_width, point[1] - half_height, point[0] + half_width, point[1] + half_height


@compiled_part
def area(box: Box) -> float:
    """Width times height."""
    return (box[2] - box[0]) * (box[3] - box[1])


@compiled_part
def intersection(a: Box, b: Box) -> float:
    """The area that two boxes share."""
    return _shared_length(a[0], a[2], b[0], b[2]) * _shared_length(a[1], a[3], b[1], b[3])


@compiled_part
def iou(a: Box, b: Box) -> float:
    """Intersection over union."""
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared)
