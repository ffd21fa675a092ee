"""Tracktor's steps, played through along the ground truth, as training data for the paper's model.

The frozen detector does its work here, once, so that training needs neither images nor features.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from relgraph.boxes import area, iou, to_centres, to_corners
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.detection.faster_rcnn import Detector
from relgraph.errors import InputError
from relgraph.motion import kalman
from relgraph.tracking.frame_features import FeatureExtractor, FrameFeatures
from relgraph.tracking.table import Table
from relgraph.tracking.tracktor import MOVING, TracktorSettings

TAKES = 8  # how often each sequence is played, with other noise
JITTER = np.array([0.06, 0.02, 0.05, 0.03])  # of the boxes shown to the head: centre and size, over the size
HIDING_RATE = 0.5  # how often a second a person is hidden on purpose, for up to a second
SETTINGS = TracktorSettings()


@dataclass(frozen=True)
class Rehearsal:
    """One sequence's tracks, a row for each track in each frame, in the order of the frames.

    Attributes:
        image_size: Width and height.
        rows: The columns ``frame`` (from 0), ``take`` and ``track``; ``box``, the motion model's after the frame, and
            ``previous``, that of the frame before, moved with the camera; ``truth``; ``seen``; and ``shown``, the box
            that the head was given, with its ``hidden`` features and whether they are ``regressable``.
    """

    image_size: tuple[int, int]
    rows: dict[str, np.ndarray]


def rehearse(sequence: Sequence, detector: Detector, rng: np.random.Generator) -> Rehearsal:
    """Follow each person by regression. One who is lost coasts, until the head knows them again near their true box."""
    if sequence.footage is None or sequence.image_size is None or sequence.truth is None:
        raise InputError(f"{sequence.name}: training the paper's model needs images and gt/gt.txt")
    extractor = FeatureExtractor()
    sights = (extractor.extract(image, detector) for image in sequence.footage)
    truths = sequence.truth.people().by_frame(sequence.frames)
    frames = list(_play(zip(sights, truths, strict=False), detector, 1 / sequence.frame_rate, rng))
    return Rehearsal(sequence.image_size, {name: np.concatenate([rows[name] for rows in frames]) for name in frames[0]})


def _play(
    frames: Iterable[tuple[FrameFeatures, BoxTable]], detector: Detector, seconds: float, rng: np.random.Generator
) -> Iterator[dict[str, np.ndarray]]:
    tracks, started = Table(track=0, take=0, person=0, state=np.zeros((5, 4)), gap=0.0, hiding=0.0), 0
    for index, (sight, truth) in enumerate(frames):
        truth = truth[np.argsort(truth.ids)]
        truth = truth[area(truth.boxes) > 0]
        tracks.keep(np.isin(tracks.person, truth.ids) & (tracks.gap <= SETTINGS.patience))
        kalman.warp_states(tracks.state, sight.warp)
        previous, known = kalman.decode(tracks.state[:, kalman.POSITION]), len(tracks)
        MOVING.predict(tracks.state, seconds)

        waiting = np.ones((TAKES, len(truth)), bool)
        waiting[tracks.take, truth.ids.searchsorted(tracks.person)] = False
        takes, people = waiting.nonzero()
        tracks.append(len(takes), track=started + np.arange(len(takes)), take=takes, person=truth.ids[people], gap=1.0)
        started += len(takes)

        targets, followed = truth.boxes[truth.ids.searchsorted(tracks.person)], tracks.gap == 0
        shown = _jitter(np.where(followed[:, None], kalman.decode(tracks.state[:, kalman.POSITION]), targets), rng)
        boxes, scores, hidden = detector.regress(sight.features, shown)
        hides = followed & (rng.random(len(tracks)) < HIDING_RATE * seconds)
        tracks.hiding = np.where(hides, rng.random(len(tracks)), tracks.hiding - seconds)
        confident = scores >= SETTINGS.keep_score
        seen = confident & (iou(boxes, targets) >= 0.5) & (tracks.hiding <= 0)

        MOVING.correct(tracks.state, np.flatnonzero(seen[:known]), kalman.encode(boxes[:known][seen[:known]]))
        tracks.state[known:] = MOVING.start(kalman.encode(boxes[known:]))
        tracks.gap = np.where(seen, 0, tracks.gap + seconds)
        now, alive = kalman.decode(tracks.state[:, kalman.POSITION]), seen | (np.arange(len(tracks)) < known)
        rows = {
            "frame": np.full(len(tracks), index),
            "take": tracks.take,
            "track": tracks.track,
            "box": now,
            "previous": np.concatenate([previous, now[known:]]),
            "truth": targets,
            "seen": seen,
            "shown": shown,
            "hidden": hidden.half().cpu().numpy(),
            "regressable": followed & confident & (iou(shown, targets) >= 0.3),
        }
        yield {name: column[alive] for name, column in rows.items()}
        tracks.keep(alive)


def _jitter(boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    centres = to_centres(boxes)
    noise = rng.normal(size=boxes.shape) * JITTER * rng.random((len(boxes), 1))
    return to_corners(centres + noise * np.tile(centres[:, 2:], 2))
