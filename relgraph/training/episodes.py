"""Random stretches of labelled sequences, at other frame rates, through other cameras and by other detectors."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from relgraph.boxes import iou, to_centres, to_corners, visible_share
from relgraph.data.sequence import Sequence
from relgraph.data.simulated_detector import SimulatedDetector
from relgraph.data.simulated_embeddings import nearest_truth
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.training.episode_camera import EpisodeCamera
from relgraph.training.mishaps import MISHAPS
from relgraph.training.staging import SIZE, staged_scene

PEOPLE_AND_LOOKALIKES = (-1, 1, 2, 7, 8, 12)  # in MOTChallenge's classes
STAGED_SHARE = 0.17


def episode_shares(sequences: list[Sequence], shares: list[float] | None) -> np.ndarray:
    """How often each sequence is drawn: by default in proportion to the square root of its length."""
    for sequence in sequences:
        if len(np.unique(sequence.scored_truth().frames)) < 2:
            raise InputError(f"{sequence.name}: training needs ground truth in two frames or more")
    weights = np.array(shares or [np.sqrt(len(sequence.frames)) for sequence in sequences])
    return weights / weights.sum()


def random_episode(sequence: Sequence, frames: int, rng: np.random.Generator, mishaps: float = 0) -> Sequence:
    """Up to ``frames`` frames, numbered from 0, with ground truth and detections. Some are staged instead.

    A share ``mishaps`` of them, mostly staged, has one of :data:`~relgraph.training.mishaps.MISHAPS` or a cut.
    """
    unlucky = mishaps > 0 and rng.random() < mishaps
    mishap = [*MISHAPS, None][rng.integers(len(MISHAPS) + 1)] if unlucky else None
    staged = rng.random() < (0.75 if unlucky else STAGED_SHARE)
    scene = _staged(frames, rng) if staged else _excerpt(sequence, frames, rng)
    truth, detections, size, rate = scene.truth, scene.detections, scene.image_size, scene.frame_rate
    assert truth is not None and detections is not None and size is not None
    if len(detections) and len(truth):
        detector = SimulatedDetector(truth, size, rate, rng)
        for spoil, share in ((detector.doubles, 0.08), (detector.flashes, 0.17)):
            if rng.random() < share:
                detections = BoxTable.concatenate([detections, spoil(detections)])
        detections = _rescore(replace(detections, classes=np.full(len(detections), -1)), rng)
        if mishap and len(during := detections[detections.frames <= truth.frames.max()]):
            truth, detections = mishap(truth, during, rate, rng)
        elif rng.random() < 0.2 and len(detections):
            detections = _classify(detections, truth, rng)
    camera = EpisodeCamera(size, len(scene.frames), rate, truth, rng, cut=unlucky and not mishap)
    known_size = camera.size if sequence.image_size and rng.random() < 0.75 else None
    return Sequence(sequence.name, rate, scene.frames, known_size, None, camera.film(detections), camera.film(truth))


def _staged(frames: int, rng: np.random.Generator) -> Sequence:
    rate = float(rng.choice([2, 5, 10, 10, 15, 25, 25, 30, 30, 30]))
    truth, missed = staged_scene(frames, rate, rng)
    truth = replace(truth, visibility=_visibility(truth))
    detections = SimulatedDetector(truth, SIZE, rate, rng).trace(missed)
    return Sequence("staged", rate, range(frames), SIZE, None, detections, truth)


def _excerpt(sequence: Sequence, frames: int, rng: np.random.Generator) -> Sequence:
    """A stretch of a sequence, with its own detector's boxes or a simulated one's."""
    assert sequence.truth is not None
    stride = rng.choice([1, 2, 3, max(round(sequence.frame_rate / rng.uniform(1, 6)), 1)], p=[0.55, 0.11, 0.17, 0.17])
    numbers = np.array(sequence.frames[rng.integers(min(stride, len(sequence.frames))) :: stride])
    numbers = numbers[rng.integers(max(1, len(numbers) - frames + 1)) :][:frames]
    numbers = numbers[:: rng.choice([1, -1], p=[0.7, 0.3])]
    rate = sequence.frame_rate / stride * np.exp(rng.normal(0, 0.15)) * rng.choice([1, 2], p=[0.96, 0.04])

    truth = _select(sequence.truth, numbers)
    if sequence.mot_rules:  # a detector finds lookalikes too, and reporting them is neither right nor wrong
        truth = truth[np.isin(truth.classes, PEOPLE_AND_LOOKALIKES)]
        truth = replace(truth, scores=truth.scores * np.isin(truth.classes, (-1, 1)))
    if len(np.unique(truth.visibility)) == 1:
        truth = replace(truth, visibility=_visibility(truth))
    size = sequence.image_size or tuple(sequence.truth.boxes[:, 2:].max(0))
    if sequence.detections is not None and rng.random() < 0.82:
        detections = _degrade(_select(sequence.detections, numbers), SimulatedDetector(truth, size, rate, rng), rng)
    else:
        change = rng.random()
        truth = (
            _crowded(truth, size, len(numbers)) if change < 0.15 else _reshaped(truth, rng) if change < 0.3 else truth
        )
        detector = SimulatedDetector(truth, size, rate, rng)
        detections = detector.trace() if rng.random() < 0.06 else detector.detect()
    if rng.random() < 0.25 and len(detections):
        detections = _behind_pillars(detections, rng)
    return Sequence(sequence.name, rate, range(len(numbers)), size, None, detections, truth)


def _select(table: BoxTable, numbers: np.ndarray) -> BoxTable:
    """The usable rows of evenly spaced frames, renumbered by their place among them."""
    table = table[np.isin(table.frames, numbers)]
    table = table[(table.boxes[:, 2:] - table.boxes[:, :2]).min(1) > 1]
    step = numbers[1] - numbers[0] if len(numbers) > 1 else 1
    return replace(table, frames=(table.frames - numbers[0]) // step)


def _visibility(truth: BoxTable) -> np.ndarray:
    """Who hides whom, for data that does not say."""
    visibility = np.ones(len(truth))
    for rows in truth.rows_by_frame(np.unique(truth.frames)):
        visibility[rows] = visible_share(truth.boxes[rows])
    return visibility


def _crowded(truth: BoxTable, size: tuple[float, float], frames: int) -> BoxTable:
    """Twice the crowd: the scene together with its mirror image, running backwards."""
    boxes = truth.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [size[0], 0, size[0], 0]
    twins = replace(truth, frames=frames - 1 - truth.frames, boxes=boxes, ids=truth.ids + truth.ids.max(initial=0) + 1)
    both = BoxTable.concatenate([truth, twins])
    return replace(both, visibility=_visibility(both))


def _reshaped(truth: BoxTable, rng: np.random.Generator) -> BoxTable:
    """Other objects on the same paths, for some or all identities: wide ones, or small ones that are thus fast."""
    centres, ids = to_centres(truth.boxes), np.unique(truth.ids)
    changed = np.isin(truth.ids, ids[rng.random(len(ids)) < rng.uniform(0.2, 1.6)])
    factors = (
        [rng.uniform(1, 2.5), rng.uniform(0.4, 0.8)] if rng.random() < 0.5 else np.array([2, 1]) / rng.uniform(3, 10)
    )
    centres[changed, 2:] *= factors
    truth = replace(truth, boxes=to_corners(centres))
    return replace(truth, visibility=_visibility(truth))


def _classify(detections: BoxTable, truth: BoxTable, rng: np.random.Generator) -> BoxTable:
    """Give the objects classes, each with its own range of scores, and let some labels flicker."""
    (rows, overlaps), objects = nearest_truth(detections, truth), np.unique(truth.ids, return_inverse=True)[1]
    count, owners = rng.integers(2, 5), objects[rows[:, 0]]
    classes = rng.choice(count, objects.max() + 1, p=rng.dirichlet(np.ones(count)))[owners]
    flickering = (rng.random(objects.max() + 1) < rng.uniform(-0.2, 0.8))[owners]
    moment = (detections.frames // rng.choice([1, 1, 2, 4]) + 7919 * owners) % 4096
    wrong = (overlaps[:, 0] < 0.3) | (flickering & (rng.random(4096)[moment] < rng.uniform(0.05, 0.3)))
    scales = np.minimum(rng.uniform(0.4, 1.3, count), 1)[classes] if detections.scores.min() >= 0 else 1
    return replace(
        detections, classes=np.where(wrong, (classes + 1) % count, classes), scores=detections.scores * scales
    )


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
    return replace(detections, scores=scores ** np.exp(rng.uniform(-0.8, 0.8)) * rng.choice([1, rng.uniform(0.35, 1)]))
