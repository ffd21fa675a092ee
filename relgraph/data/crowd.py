"""A simulated crowd: groups that cross a square, hiding each other and passing behind kiosks."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from relgraph.boxes import visible_share
from relgraph.data.crowd_footage import CrowdFootage
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable

IMAGE_SIZE = (960, 540)
FOCAL_LENGTH = 900  # pixels
CAMERA_HEIGHT = 4.5  # metres, as are all lengths on the ground
NEAREST, FARTHEST = 8.5, 19.0
REACH = 12.0  # people come from this far to either side


@dataclass(frozen=True)
class Crowd:
    """A sequence with its footage and ground truth, and the identities that walk together."""

    sequence: Sequence
    groups: list[list[int]]


def simulate_crowd(
    seed: int = 0, frames: int = 150, frame_rate: float = 15, parties: float = 7, pan: float = 0
) -> Crowd:
    """Simulate a crowd.

    Args:
        seed: The same seed gives the same crowd.
        frames: The length of the sequence.
        frame_rate: Frames a second.
        parties: About how many parties of one to three people are in view at a time.
        pan: How far the camera swings sideways, in pixels.
    """
    rng = np.random.default_rng(seed)
    seconds = np.arange(frames) / frame_rate
    camera = pan * np.sin(seconds * rng.uniform(0.8, 1.6) + rng.uniform(0, 6))
    shift = camera[:, None] * [1, 0, 1, 0]
    kiosks = _project(rng.uniform(1, 3.5, 2) * [-1, 1], rng.uniform(10, 14, 2), rng.uniform(0.7, 1.1, 2), 2.6)

    walkers: list[np.ndarray] = []
    groups = []
    crossing = 2 * REACH / 1.3
    for middle in rng.uniform(
        -crossing / 2, seconds[-1] + crossing / 2, round(1.7 * parties * (1 + seconds[-1] / crossing))
    ):
        party = _walk_party(rng, seconds - middle, frame_rate)
        groups.append(list(range(len(walkers) + 1, len(walkers) + len(party) + 1)))
        walkers += party

    tables = []
    for index, boxes in enumerate(np.stack(walkers, axis=1) + shift[:, None]):
        centres = (boxes[:, 0] + boxes[:, 2]) / 2
        rows = np.flatnonzero((centres > 0) & (centres < IMAGE_SIZE[0]))
        visibility = visible_share(boxes[rows], kiosks + shift[index])
        tables.append(BoxTable.of(index + 1, boxes[rows], rows + 1, classes=1, visibility=visibility))
    truth = BoxTable.concatenate(tables)

    footage = CrowdFootage(truth, kiosks, camera, IMAGE_SIZE, seed)
    sequence = Sequence(f"simulated-{seed}", frame_rate, range(1, frames + 1), IMAGE_SIZE, footage, truth=truth)
    seen = set(truth.ids.tolist())
    groups = [[member for member in group if member in seen] for group in groups]
    return Crowd(sequence, [group for group in groups if len(group) > 1])


def _walk_party(rng: np.random.Generator, seconds: np.ndarray, frame_rate: float) -> list[np.ndarray]:
    """The boxes, at each time, of people who share a wandering path that passes the middle near time zero."""

    def wander(size: float, period: float) -> np.ndarray:
        sigma = period * frame_rate
        return size * np.sqrt(3.5 * sigma) * gaussian_filter1d(rng.normal(size=len(seconds)), sigma)

    speed = rng.choice([-1, 1]) * rng.uniform(0.9, 1.7)
    across = speed * (seconds + np.cumsum(wander(0.22, 0.7)) / frame_rate)
    depth = rng.uniform(NEAREST + 1, FARTHEST - 1) + rng.normal(0, 0.15) * across + wander(0.3, 1.5)
    formation = rng.uniform(0.5, 0.75) * rng.choice([-1, 1]), rng.uniform(0.3, 0.7)
    boxes = []
    for place in range(rng.choice([1, 2, 3], p=[0.45, 0.35, 0.2])):
        height = rng.uniform(1.55, 1.9)
        x = across + place * formation[0] + wander(0.05, 1.0)
        z = np.clip(depth, NEAREST, FARTHEST) + place * formation[1] + wander(0.05, 1.0)
        boxes.append(_project(x, z, 0.38 * height, height))
    return boxes


def _project(x: np.ndarray, depth: np.ndarray, width: np.ndarray | float, height: float) -> np.ndarray:
    """The image boxes of upright things on the ground, through a level camera."""
    corners = np.broadcast_arrays(x - width / 2, CAMERA_HEIGHT - height, x + width / 2, CAMERA_HEIGHT)
    return np.stack(corners, axis=-1) * FOCAL_LENGTH / depth[:, None] + np.array([IMAGE_SIZE[0] / 2, 40] * 2)
