"""Box geometry on NumPy arrays. Boxes are corners, ``(x1, y1, x2, y2)``, along the last axis."""

from typing import Any

import numpy as np


def to_centres(boxes: np.ndarray) -> np.ndarray:
    """Corners as ``(x, y, width, height)`` of the centre."""
    low, high = boxes[..., :2], boxes[..., 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def to_corners(centres: np.ndarray) -> np.ndarray:
    """The inverse of :func:`to_centres`."""
    middle, half = centres[..., :2], centres[..., 2:] / 2
    return np.concatenate([middle - half, middle + half], axis=-1)


def area(boxes: np.ndarray) -> np.ndarray:
    """Width times height."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def shared_length(low: Any, high: Any, other_low: Any, other_high: Any) -> Any:
    """The length that two intervals share, for arrays or single numbers."""
    return np.maximum(np.minimum(high, other_high) - np.maximum(low, other_low), 0)


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area that two boxes share. Broadcasts."""
    width = shared_length(a[..., 0], a[..., 2], b[..., 0], b[..., 2])
    return width * shared_length(a[..., 1], a[..., 3], b[..., 1], b[..., 3])


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union. Broadcasts, so ``iou(a[:, None], b)`` compares all pairs."""
    shared = intersection(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-12)


def visible_share(boxes: np.ndarray, obstacles: np.ndarray | None = None) -> np.ndarray:
    """How much of each of one frame's boxes is left uncovered by boxes and obstacles that stand lower in the image."""
    covers = boxes if obstacles is None else np.concatenate([boxes, obstacles])
    steps = (np.arange(8) + 0.5) / 8

    def covered(axis: int) -> np.ndarray:
        points = boxes[:, axis, None] + steps * (boxes[:, axis + 2] - boxes[:, axis])[:, None]
        return (points[:, None] >= covers[:, axis, None]) & (points[:, None] <= covers[:, axis + 2, None])

    in_front = covers[:, 3] > boxes[:, 3, None]
    hidden = (covered(0) & in_front[..., None]).transpose(0, 2, 1).astype(np.float32) @ covered(1).astype(np.float32)
    return (hidden == 0).mean(axis=(1, 2))
