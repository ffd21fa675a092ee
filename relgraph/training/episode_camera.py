"""Filming an episode's boxes again."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from relgraph.boxes import to_centres
from relgraph.data.table import BoxTable


class EpisodeCamera:
    """A window on the scene that may be mirrored and stretched, and may pan, shake, zoom, be knocked, or cut away.

    Attributes:
        size: The width and height of its picture.
        cut: The first frame after the cut, if that lies within the episode.
    """

    def __init__(
        self,
        size: tuple[float, float],
        frames: int,
        rate: float,
        truth: BoxTable,
        rng: np.random.Generator,
        cut: bool = False,
    ) -> None:
        def wander(seconds: float) -> np.ndarray:
            sigma = max(seconds * rate, 0.3)
            return gaussian_filter1d(rng.normal(size=(frames, 3)), sigma, axis=0) * np.sqrt(max(3.5 * sigma, 1))

        moving, crowded = rng.random() < 0.22, len(truth) > 25 * frames and rng.random() < 0.8
        share = rng.uniform(0.45 if crowded else 0.6, 0.9, 2) if moving or crowded else np.ones(2)
        path = moving * (rng.uniform(0, 0.07) * wander(rng.uniform(0.4, 1.5)) + rng.uniform(0, 0.004) * wander(0.07))
        centre = np.array(size) * (0.5 + (1 - share) * rng.uniform(-0.5, 0.5, 2) + path[:, :2] * [1, 0.4])
        height = np.median(to_centres(truth.boxes)[:, 3]) if len(truth) else 100
        knocks = _jolts(frames, rate, rng) if rng.random() < 0.2 else np.zeros((frames, 3))
        log_zoom = path[:, 2:] + knocks[:, 2:] + (_zoom(frames, rate, rng) if rng.random() < 0.06 else 0)
        stretch = np.array([np.exp(rng.normal(0, 0.12)), 1])
        self.centre, self.zoom = centre + height * knocks[:, :2], np.exp(log_zoom) * stretch * [rng.choice([-1, 1]), 1]
        self.cropped = bool((share < 1).any())
        width, height = size * share * stretch * (1.5 if knocks.any() and rng.random() < 0.5 else 1)
        self.size = round(width), round(height)

        self.cut = rng.integers(frames) if rng.random() < 0.06 or cut else frames
        self.zoom[self.cut :] *= np.exp(rng.normal(0, 0.4)) * np.array([-1, 1])
        self.centre[self.cut :] += np.array(size) * rng.normal(0, 0.12, 2)

    def film(self, table: BoxTable) -> BoxTable:
        """The boxes as this camera sees them. After a cut, they are other objects."""
        centres, zoom = to_centres(table.boxes), self.zoom[table.frames]
        middle = (centres[:, :2] - self.centre[table.frames]) * zoom + np.array(self.size) / 2
        half = centres[:, 2:] * np.abs(zoom) / 2
        ids = np.where(table.ids < 0, -1, 2 * table.ids + (table.frames >= self.cut))
        table = replace(table, boxes=np.hstack([middle - half, middle + half]), ids=ids)
        margin = 0 if self.cropped else half
        return table[((middle + margin > 0) & (middle - margin < self.size)).all(1)]


def _jolts(frames: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Sudden shifts, in box heights, and zooms."""
    poses = rng.normal(0, [0.35, rng.uniform(0.05, 0.3), rng.uniform(0, 0.07)], (frames + 1, 3)) * np.exp(
        rng.normal(0, 0.5)
    )
    return poses[np.cumsum(rng.random(frames) < min(rng.uniform(0.2, 1.5) / rate, 0.3))]


def _zoom(frames: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    """The logarithm of a quick zoom in or out."""
    progress = (np.arange(frames) - rng.integers(frames)) / max(rng.uniform(0.1, 0.8) * rate, 3)
    return (rng.choice([-1, 1]) * rng.uniform(0.3, 0.8) * (progress.clip(0, 1) - rng.uniform(0, 1)))[:, None]
