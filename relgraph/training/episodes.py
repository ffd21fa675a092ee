"""Random stretches of labelled sequences, at other frame rates, through other cameras and by other detectors."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from relgraph.boxes import iou, to_centres, to_corners, visible_share
from relgraph.data.sequence import Sequence
from relgraph.data.simulated_detector import SimulatedDetector
from relgraph.data.table import BoxTable
from relgraph.tracking.interpolation import interpolate_gaps

PEOPLE_AND_LOOKALIKES = (-1, 1, 2, 7, 8, 12)  # in MOTChallenge's classes
STRIDES = {1: 0.62, 2: 0.15, 3: 0.15, 4: 0.04, 6: 0.04}
SLOWEST = 4.5  # frames a second


def random_episode(sequence: Sequence, frames: int, rng: np.random.Generator) -> Sequence:
    """Up to ``frames`` frames, numbered from 0, with ground truth and detections."""
    assert sequence.truth is not None
    stride = min(rng.choice(list(STRIDES), p=list(STRIDES.values())), max(1, int(sequence.frame_rate / SLOWEST)))
    numbers = np.array(sequence.frames[rng.integers(min(stride, len(sequence.frames))) :: stride])
    numbers = numbers[rng.integers(max(1, len(numbers) - frames + 1)) :][:frames][
        :: rng.choice([1, -1], p=[0.65, 0.35])
    ]
    rate = sequence.frame_rate / stride * np.exp(rng.normal(0, 0.15)) * rng.choice([1, 2], p=[0.96, 0.04])

    truth = _select(sequence.truth, numbers)
    if sequence.mot_rules:  # a detector finds lookalikes too, and reporting them is neither right nor wrong
        truth = truth[np.isin(truth.classes, PEOPLE_AND_LOOKALIKES)]
        truth = replace(truth, scores=truth.scores * np.isin(truth.classes, (-1, 1)))
    truth = _with_visibility(truth, len(numbers))
    size = sequence.image_size or tuple(sequence.truth.boxes[:, 2:].max(0))
    if rng.random() < 0.07 and len(truth):
        truth = _staged(truth, size, len(numbers), rate, rng)
        detections = SimulatedDetector(truth, size, rate, rng).trace()
    elif sequence.detections is not None and rng.random() < 0.82:
        detections = _degrade(_select(sequence.detections, numbers), SimulatedDetector(truth, size, rate, rng), rng)
    else:
        if rng.random() < 0.2:
            truth = _crowded(truth, size, len(numbers))
        detections = SimulatedDetector(truth, size, rate, rng).detect()

    if rng.random() < 0.3 and len(detections):
        detections = _behind_pillars(detections, rng)

    camera = _Camera(size, len(numbers), rate, len(truth) / len(numbers), rng)
    known_size = camera.size if sequence.image_size and rng.random() < 0.75 else None
    detections = camera.film(_rescore(replace(detections, classes=np.full(len(detections), -1)), rng))
    return Sequence(sequence.name, rate, range(len(numbers)), known_size, None, detections, camera.film(truth))


def _select(table: BoxTable, numbers: np.ndarray) -> BoxTable:
    """The usable rows of evenly spaced frames, renumbered by their place among them."""
    table = table[np.isin(table.frames, numbers)]
    table = table[(table.boxes[:, 2:] - table.boxes[:, :2]).min(1) > 1]
    step = numbers[1] - numbers[0] if len(numbers) > 1 else 1
    return replace(table, frames=(table.frames - numbers[0]) // step)


def _with_visibility(truth: BoxTable, frames: int) -> BoxTable:
    """Work out who hides whom, for data sets that do not say."""
    if len(np.unique(truth.visibility)) > 1:
        return truth
    parts = truth.by_frame(range(frames))
    return BoxTable.concatenate(replace(part, visibility=visible_share(part.boxes)) for part in parts)


def _crowded(truth: BoxTable, size: tuple[float, float], frames: int) -> BoxTable:
    """Twice the crowd: the scene together with its mirror image, running backwards."""
    boxes = truth.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [size[0], 0, size[0], 0]
    twins = replace(truth, frames=frames - 1 - truth.frames, boxes=boxes, ids=truth.ids + truth.ids.max(initial=0) + 1)
    both = BoxTable.concatenate([truth, twins])
    return _with_visibility(replace(both, visibility=np.ones(len(both))), frames)


def _staged(truth: BoxTable, size: tuple[float, float], frames: int, rate: float, rng: np.random.Generator) -> BoxTable:
    """What real footage seldom shows: few people, who appear from nowhere, stand still or cross on ruled lines."""
    ids, first_rows = np.unique(truth.ids, return_index=True)
    cast = rng.permutation(len(ids))[: rng.choice([1, 2, 2, 3, 4, 12])]
    is_ruled = rng.random(len(cast)) < rng.uniform(0, 1.6)
    parts = [interpolate_gaps(truth[np.isin(truth.ids, ids[cast[~is_ruled]])], rate, longest=3)]
    meeting, ticks = to_centres(truth.boxes[first_rows[cast[0]]]), np.arange(frames)
    for person in cast[is_ruled]:
        middle = to_centres(truth.boxes[first_rows[person]])
        if rng.random() < 0.6:
            middle = meeting * np.exp(rng.normal(size=1) * [0, 0, 0.2, 0.2])
            middle += meeting[3] * rng.normal(0, [0.3, 0.1, 0, 0])
        pace = middle[3] * rng.normal(0, [0.8, 0.15, 0, 0]) * (rng.random() < 0.7)
        line = middle + pace * (ticks[:, None] - frames / 2) / rate
        shown = (ticks >= rng.uniform(-0.7, 0.5) * frames) & ((line[:, :2] > 0) & (line[:, :2] < size)).all(1)
        parts.append(BoxTable.of(ticks, to_corners(line), ids[person])[shown])
    staged = BoxTable.concatenate(parts)
    return _with_visibility(replace(staged, visibility=np.ones(len(staged))), frames)


def _degrade(detections: BoxTable, other: SimulatedDetector, rng: np.random.Generator) -> BoxTable:
    """Real detections, at times with a higher cut-off, and with another detector's misses and clutter."""
    truth = other.truth
    if not len(detections) or not len(truth):
        return detections
    if rng.random() < 0.35:
        detections = replace(detections, boxes=other.jostle(detections.boxes))
    if rng.random() < 0.35:
        detections = detections[detections.scores >= np.quantile(detections.scores, rng.uniform(0, 0.3))]
    if rng.random() < 0.3:
        missed = truth[other.quality() < rng.uniform(-2, 0)].by_frame(range(truth.frames.max() + 1))
        detections = BoxTable.concatenate(
            found[iou(found.boxes[:, None], gone.boxes).max(1, initial=0) < 0.6]
            for found, gone in zip(detections.by_frame(range(truth.frames.max() + 1)), missed, strict=True)
        )
    if rng.random() < 0.25 and len(detections):
        clutter = other.clutter()
        scores = np.quantile(detections.scores, 0.5 * expit(clutter.scores) ** 2)
        detections = BoxTable.concatenate([detections, replace(clutter, scores=scores)])
    return detections


def _behind_pillars(detections: BoxTable, rng: np.random.Generator) -> BoxTable:
    """Lose the detections behind a few obstacles, since long gaps decide identities and are otherwise rare."""
    centres = to_centres(detections.boxes)
    pillars = centres[rng.integers(len(centres), size=rng.integers(1, 5))]
    half = pillars[:, 3:] * rng.uniform([0.1, 0.5], [0.6, 1.5], (len(pillars), 2))
    return detections[~(np.abs(centres[:, None, :2] - pillars[:, :2]) < half).all(axis=2).any(axis=1)]


def _rescore(detections: BoxTable, rng: np.random.Generator) -> BoxTable:
    """The same order of scores on another scale, or no scores at all."""
    choice, scores = rng.random(), detections.scores
    if choice < 0.1:
        kept = detections[scores > rng.uniform(0.1, 0.6)]
        return replace(kept, scores=np.ones(len(kept)))
    if choice < 0.55 or scores.min(initial=0) < 0:
        return detections
    return replace(detections, scores=scores ** np.exp(rng.uniform(-0.8, 0.8)) * rng.choice([1, rng.uniform(0.45, 1)]))


class _Camera:
    """A window on the scene that may be mirrored and stretched, and may pan, shake and zoom."""

    def __init__(
        self, size: tuple[float, float], frames: int, rate: float, crowd: float, rng: np.random.Generator
    ) -> None:
        def wander(seconds: float) -> np.ndarray:
            sigma = max(seconds * rate, 0.3)
            return gaussian_filter1d(rng.normal(size=(frames, 3)), sigma, axis=0) * np.sqrt(max(3.5 * sigma, 1))

        moving = rng.random() < 0.25
        share = rng.uniform(0.6, 0.9, 2) if moving or (crowd > 30 and rng.random() < 0.6) else np.ones(2)
        path = moving * (rng.uniform(0, 0.07) * wander(rng.uniform(0.4, 1.5)) + rng.uniform(0, 0.004) * wander(0.07))
        self.centre = np.array(size) * (0.5 + (1 - share) * rng.uniform(-0.5, 0.5, 2) + path[:, :2] * [1, 0.4])
        stretch = np.array([np.exp(rng.normal(0, 0.12)), 1])
        self.zoom = np.exp(path[:, 2:]) * stretch * [rng.choice([-1, 1]), 1]
        width, height = size * share * stretch
        self.size = round(width), round(height)
        self.cropped = bool((share < 1).any())

    def film(self, table: BoxTable) -> BoxTable:
        """The boxes as this camera sees them."""
        centres, zoom = to_centres(table.boxes), self.zoom[table.frames]
        middle = (centres[:, :2] - self.centre[table.frames]) * zoom + np.array(self.size) / 2
        half = centres[:, 2:] * np.abs(zoom) / 2
        table = replace(table, boxes=np.hstack([middle - half, middle + half]))
        return table[((middle > 0) & (middle < self.size)).all(1)] if self.cropped else table
