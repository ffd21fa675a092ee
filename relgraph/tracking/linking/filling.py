"""A place for a box in every frame of a track's gaps and a little beyond its ends, with the features to judge it by."""

import math
from typing import NamedTuple

import numpy as np

from relgraph.motion.kalman import POSITION, VELOCITY
from relgraph.nn.link_model import BOX, HYPOTHESES
from relgraph.tracking.linking.guesses import Guessed, Guesses
from relgraph.tracking.linking.pieces import longest_gap
from relgraph.tracking.linking.trails import PLAIN, SIZE, STEADIED, UNKNOWN, VARIANCE, Trails, duration, squash
from relgraph.tracking.relation.motion import STEADY
from relgraph.tracking.relation.records import as_matrix, with_features

BEYOND = 1.5  # seconds before a track's first box and after its last


class Filled(NamedTuple):
    """Tracks with a box at every step, and for each the rows of the given boxes before it and after it.

    Both are the same row for a box that was given, and for one beyond its track's ends.
    """

    trails: Trails
    before: np.ndarray
    after: np.ndarray
    share: np.ndarray  # of the way from the one to the other
    guessed: Guessed

    @property
    def nearest(self) -> np.ndarray:
        """The nearer of each box's two rows."""
        return np.where(self.share <= 0.5, self.before, self.after)


def fill(given: Trails, rows: np.ndarray, guesses: Guesses, steps: range) -> Filled:
    """Lay boxes on straight lines through gaps, and at rest beyond the ends, within a recording's ``steps``.

    ``rows`` are those of the given boxes in its table. A track goes on for at least as long as it has guesses.
    """
    waits = np.where(np.diff(given.tracks, append=-1) == 0, np.diff(given.steps, append=0), 0)
    waits[waits > longest_gap(given.rate)] = 0
    starts, beyond = np.roll(waits == 0, 1), min(math.floor(BEYOND * given.rate), longest_gap(given.rate) // 3)
    early = starts * np.minimum(beyond, given.steps - steps.start)
    ends, counts = waits == 0, early + waits
    late = guesses.after(rows[ends], given.steps[ends], longest_gap(given.rate) - beyond).clip(beyond)
    counts[ends] += np.minimum(late + 1, steps.stop - given.steps[ends])
    before = np.arange(len(given)).repeat(counts)
    offsets = np.arange(len(before)) - (counts.cumsum() - counts + early)[before]
    after = before + ((offsets > 0) & (waits[before] > 0))
    share = (after - before) * offsets / waits[before].clip(min=1)
    points = given.points[before] + share[:, None] * (given.points[after] - given.points[before])
    levels = np.minimum(given.levels[before], given.levels[after])
    trails = Trails(starts.cumsum()[before], given.steps[before] + offsets, points, levels, offsets == 0, given.rate)
    return Filled(trails, before, after, share, guesses.at(rows[before], trails.steps))


def describe_boxes(filled: Filled) -> tuple[np.ndarray, np.ndarray]:
    """The features of each box, and its hypotheses as offsets in units of the box."""
    trails, (onward, backward) = filled.trails, filled.trails.filtered
    units, given, camera = trails.units.astype(np.float32), np.flatnonzero(trails.seen), trails.camera
    before, after, everything = given[filled.before], given[filled.after], slice(None)

    weight = onward[:, VARIANCE] / (onward[:, VARIANCE] + backward[:, VARIANCE])
    apart = backward[:, POSITION] - onward[:, POSITION]
    smoothed = onward[:, POSITION] - trails.coordinates[:, None].astype(np.float32) + weight * apart
    hypotheses = np.zeros((len(trails), HYPOTHESES, 4), np.float32)
    hypotheses[:, :3], hypotheses[:, 3:6, PLAIN] = smoothed[..., :4], smoothed[..., STEADIED]
    hypotheses[:, 6, PLAIN] = camera - camera[before] - filled.share[:, None] * (camera[after] - camera[before])
    guess = np.zeros((len(trails), 2), np.float32)
    hypotheses[filled.guessed.rows, 7] = filled.guessed.points - trails.points[filled.guessed.rows]
    guess[filled.guessed.rows, 0], guess[filled.guessed.rows, 1] = 1, 2 * filled.guessed.levels
    hypotheses[..., PLAIN] /= units[:, None]

    beyond = [states[:, VARIANCE, 0, 0] == np.float32(UNKNOWN) for states in (onward, backward)]
    silences = (np.abs(trails.steps - trails.steps[rows]) / trails.rate for rows in (before, after))
    disagreement = np.abs(apart[:, STEADY, :4]) * ~(beyond[0] | beyond[1])[:, None]
    seen, nearest = np.column_stack([trails.seen, np.ones(len(trails))]), given[filled.nearest]
    velocity = (1 - weight[:, STEADY, PLAIN]) * onward[:, VELOCITY, STEADY, PLAIN]
    velocity -= weight[:, STEADY, PLAIN] * backward[:, VELOCITY, STEADY, PLAIN]
    features = {
        "hypotheses": [squash(10 * hypotheses[:, :3]), squash(10 * hypotheses[:, 3:, PLAIN])],
        "disagreement": [squash(5 * disagreement[:, PLAIN] / units), squash(10 * disagreement[:, SIZE])],
        "seen": trails.seen,
        "unseen_for": [*map(duration, silences)],
        "beyond": beyond,
        "score": [
            trails.scores[nearest],
            *(trails.mean_around(trails.scores, span, span)[nearest] for span in (0.5, 3)),
        ],
        "seen_share": [2 * np.divide(*trails.sum_around(seen, span, span).T) for span in (0.3, 2)],
        "support": [duration(trails.sum_around(seen[:, :1], *spans) / trails.rate) for spans in ((3, 0), (0, 3))],
        "overlap": [2 * each for each in trails.overlaps[1:]],
        "margin": trails.margin(everything),
        "speed": squash(velocity / units),
        "strain": squash([40, 200] * trails.mean_around(trails.strain, 1, 1)[nearest]),
        "shape": trails.shape(everything),
        "scene": trails.scene,
        "guess": guess,
        "guessed_share": squash(20 * len(filled.guessed.rows) / len(given)),
        "graded": np.array([trails.scores.any(), trails.scores[given, 0].mean()]),
    }
    return as_matrix(with_features(BOX, len(trails), features)), hypotheses
