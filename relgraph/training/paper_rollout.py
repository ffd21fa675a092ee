"""Tracktor's life cycle, rolled out along the ground truth, as training data for the paper's model.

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
from relgraph.tracking.frame_features import FrameFeatures, extract
from relgraph.tracking.life_cycle import LifeCycle
from relgraph.tracking.picture import sketches
from relgraph.tracking.table import Table
from relgraph.tracking.tracktor import TracktorSettings

COPIES = 8  # how often each person is followed, with other noise
JITTER = np.array([0.06, 0.02, 0.05, 0.03])  # of the boxes shown to the head: centre and size, over the size
HIDING_RATE = 0.5  # how often a second a person is hidden on purpose, for up to a second
SETTINGS = TracktorSettings()


@dataclass(frozen=True)
class PaperRollout:
    """One sequence's tracks, a row for each track in each frame, in the order of the frames.

    Attributes:
        image_size: Width and height.
        rows: The columns ``frame`` (from 0), ``copy`` and ``track``; ``box``, the motion model's after the frame, and
            ``previous``, that of the frame before, moved with the camera; ``truth``; ``seen``; and ``shown``, the box
            that the head was given, with its ``hidden`` features and whether they are ``regressable``.
    """

    image_size: tuple[int, int]
    rows: dict[str, np.ndarray]


def roll_out(sequence: Sequence, detector: Detector, rng: np.random.Generator) -> PaperRollout:
    """Follow each person by regression. One who is lost coasts, until the head knows them again near their true box."""
    if sequence.footage is None or sequence.image_size is None or sequence.truth is None:
        raise InputError(f"{sequence.name}: training the paper's model needs images and gt/gt.txt")
    last_frame = sketches()
    views = (extract(image, detector, last_frame) for image in sequence.footage)
    truths = sequence.scored_truth().by_frame(sequence.frames)
    frames = list(_steps(zip(views, truths, strict=False), detector, 1 / sequence.frame_rate, rng))
    return PaperRollout(
        sequence.image_size, {name: np.concatenate([rows[name] for rows in frames]) for name in frames[0]}
    )


def _steps(
    frames: Iterable[tuple[FrameFeatures, BoxTable]], detector: Detector, seconds: float, rng: np.random.Generator
) -> Iterator[dict[str, np.ndarray]]:
    life, started = LifeCycle(SETTINGS.patience), 0
    tracks = Table(track=0, copy=0, person=0, gap=0.0, hiding=0.0, **life.columns())
    for index, (view, truth) in enumerate(frames):
        truth = truth[np.argsort(truth.ids)]
        truth = truth[area(truth.boxes) > 0]
        tracks.keep(np.isin(tracks.person, truth.ids))
        tracks.gap += seconds
        previous, known = life.predict(tracks, view.warp, seconds), len(tracks)

        waiting = np.ones((COPIES, len(truth)), bool)  # each gets a lost track, which is dropped unless it is seen
        waiting[tracks.copy, truth.ids.searchsorted(tracks.person)] = False
        copies, people = waiting.nonzero()
        numbers, started = started + np.arange(len(copies)), started + len(copies)
        tracks.append(len(copies), track=numbers, copy=copies, person=truth.ids[people], lost=True)

        targets, followed = truth.boxes[truth.ids.searchsorted(tracks.person)], ~tracks.lost
        shown = _jitter(np.where(followed[:, None], life.boxes(tracks), targets), rng)
        boxes, scores, hidden = detector.regress(view.features, shown)
        hides = followed & (rng.random(len(tracks)) < HIDING_RATE * seconds)
        tracks.hiding = np.where(hides, rng.random(len(tracks)), tracks.hiding - seconds)
        confident = scores >= SETTINGS.keep_score
        seen = confident & (iou(boxes, targets) >= 0.5) & (tracks.hiding <= 0)

        tracks.lost = ~seen
        life.correct(tracks, found := np.flatnonzero(seen[:known]), boxes[found])
        tracks.state[known:] = life.start(boxes[known:])
        now, alive = life.boxes(tracks), seen | (np.arange(len(tracks)) < known)
        rows = {
            "frame": np.full(len(tracks), index),
            "copy": tracks.copy,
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
        life.end(tracks)


def _jitter(boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    centres = to_centres(boxes)
    noise = rng.normal(size=boxes.shape) * JITTER * rng.random((len(boxes), 1))
    return to_corners(centres + noise * np.tile(centres[:, 2:], 2))
