"""Walks on the ground, filmed again through any camera and spoiled as a tracker would degrade them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from relgraph.data.table import BoxTable

IMAGE_SIZE = np.array([1920, 1080])
FRAGMENTS = 1000  # a broken track's pieces are numbered from its person's id times this


@dataclass(frozen=True)
class Camera:
    """A pinhole camera that looks at the origin of the ground from ``height`` up and ``distance`` back, in metres."""

    height: float
    distance: float
    focal: float = 1500

    def boxes(self, ground: np.ndarray, stature: np.ndarray | float = 1.7) -> np.ndarray:
        """The boxes of people who stand at these points; NaN for those who are right at the camera or behind it."""
        feet, heads = self._project(ground, 0), self._project(ground, stature)
        half_width = 0.2 * (feet[:, 1] - heads[:, 1])
        return np.column_stack([feet[:, 0] - half_width, heads[:, 1], feet[:, 0] + half_width, feet[:, 1]])

    def ground(self, boxes: np.ndarray) -> np.ndarray:
        """Where the people in these boxes stand."""
        across, down = (np.column_stack([boxes[:, ::2].mean(1), boxes[:, 3]]) - IMAGE_SIZE / 2).T / self.focal
        tilt = np.arctan2(self.height, self.distance)
        depth = self.height / (np.sin(tilt) + down * np.cos(tilt))
        return np.column_stack([across * depth, depth * (np.cos(tilt) - down * np.sin(tilt)) - self.distance])

    def _project(self, ground: np.ndarray, level: np.ndarray | float) -> np.ndarray:
        tilt = np.arctan2(self.height, self.distance)
        ahead, below = ground[:, 1] + self.distance, self.height - level
        depth = np.where(ahead > 2.5, ahead * np.cos(tilt) + below * np.sin(tilt), np.nan)
        rays = np.column_stack([ground[:, 0], below * np.cos(tilt) - ahead * np.sin(tilt)])
        return IMAGE_SIZE / 2 + self.focal * rays / depth[:, None]


@dataclass(frozen=True)
class Walks:
    """A scene: for each person the times and the points on the ground, as rows of three, and the groups."""

    paths: dict[int, np.ndarray]
    groups: list[list[int]]

    @classmethod
    def of(cls, tracks: BoxTable, frame_rate: float, groups: list[list[int]], camera: Camera) -> Self:
        """From tracks that ``camera`` filmed."""
        tracks = tracks[tracks.frames.argsort(kind="stable")]
        rows = np.column_stack([(tracks.frames - 1) / frame_rate, camera.ground(tracks.boxes)])
        return cls({person: rows[tracks.ids == person] for person in np.unique(tracks.ids).tolist()}, groups)

    def project(
        self, camera: Camera, frame_rate: float, turn: float = 0, statures: np.ndarray | None = None
    ) -> BoxTable:
        """Everyone's boxes while in the picture, person by person. The ground turns by ``turn``."""
        rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        tables = []
        for index, (person, path) in enumerate(self.paths.items()):
            ticks = path[:, 0] * frame_rate
            frames = np.arange(np.ceil(ticks[0] - 1e-6), ticks[-1] + 1e-6)
            ground = np.column_stack([np.interp(frames, ticks, path[:, axis]) for axis in (1, 2)]) @ rotation
            tables.append(
                BoxTable.of(frames + 1, camera.boxes(ground, 1.7 if statures is None else statures[index]), person)
            )
        table = BoxTable.concatenate(tables)
        middles = (table.boxes[:, :2] + table.boxes[:, 2:]) / 2
        return table[((middles > 0) & (middles < IMAGE_SIZE)).all(1)]


def move_camera(tracks: BoxTable, frame_rate: float, rng: np.random.Generator) -> BoxTable:
    """Add a pan, a zoom and a shake."""
    ticks = tracks.frames - tracks.frames.min()
    length, height = ticks.max() + 1, np.median(tracks.boxes[:, 3] - tracks.boxes[:, 1])
    pan = wander(rng, (length, 3), rng.uniform(1, 4) * frame_rate) * rng.uniform(0, [2.5, 0.5, 0.15])
    shake = wander(rng, (length, 2), 0.15 * frame_rate) * rng.uniform(0, 0.06)
    shift, zoom, centre = np.tile(pan[:, :2] + shake, 2) * height, np.exp(pan[:, 2:]), np.tile(IMAGE_SIZE / 2, 2)
    return replace(tracks, boxes=(tracks.boxes - centre) * zoom[ticks] + centre + shift[ticks])


def degrade(tracks: BoxTable, frame_rate: float, level: float, rng: np.random.Generator) -> BoxTable:
    """Jitter projected boxes, cut gaps and break identities. A ``level`` of 1 is a weak tracker in a crowd."""
    count, size = len(tracks), np.tile(tracks.boxes[:, 2:] - tracks.boxes[:, :2], 2)
    noise = 0.7 * rng.normal(size=(count, 4)) + wander(rng, (count, 4), rng.uniform(0.1, 0.8) * frame_rate)
    boxes = tracks.boxes + level * size * noise.clip(-3, 3) * [0.09, 0.04, 0.09, 0.04] * rng.uniform(0.3, 1.2)
    seen = wander(rng, (count, 1), 0.6 * frame_rate)[:, 0] < 3 - 2.2 * level * rng.uniform(0.5, 1)
    breaks = np.cumsum(rng.random(count) < level * rng.uniform(0, 0.12) / frame_rate)
    starts = np.diff(tracks.ids, prepend=-1) != 0
    piece: np.ndarray = breaks - np.maximum.accumulate(breaks * starts)
    return replace(tracks, boxes=boxes, ids=tracks.ids * FRAGMENTS + piece)[seen]


def wander(rng: np.random.Generator, shape: tuple[int, int], frames: float) -> np.ndarray:
    """Noise of about unit size that changes over so many frames."""
    return gaussian_filter1d(rng.normal(size=shape), frames, axis=0) * np.sqrt(max(3.5 * frames, 1))
