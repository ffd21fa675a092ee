"""A stretch of finished tracks, with what can be read off each box in both directions of time."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from relgraph.compiled import compiled, compiled_part
from relgraph.motion import kalman
from relgraph.motion.kalman import POSITION, VELOCITY, decode
from relgraph.tracking.relation import geometry
from relgraph.tracking.relation.motion import ACCELERATION, AGILE, DAMPING, DIFFUSION, INITIAL_SPEED, STEADY

VARIANCE = 2  # after a state's position and velocity
PLAIN, SIZE, STEADIED = slice(0, 2), slice(2, 4), slice(4, 6)  # the coordinates that are filtered
UNKNOWN = 1e9  # the variance of a filter that has seen nothing yet

_predicted, _corrected = compiled_part(kalman.predicted), compiled_part(kalman.corrected)


class Overlaps(NamedTuple):
    """How each box meets the others of its frame."""

    partner: np.ndarray  # the row of the seen box that it overlaps most, or -1
    most: np.ndarray  # that overlap
    behind: np.ndarray  # its largest share under a seen box that stands lower in the image
    unseen: np.ndarray  # its largest overlap with a box that was not seen


@dataclass(frozen=True)
class Trails:
    """Boxes in the order of their tracks, and within a track of time.

    Attributes:
        tracks: Each box's track, as numbers that never fall.
        steps: Its time, in runs of the detector.
        points: Its centre, and the logarithms of its width and height.
        levels: Its score, from 0 to 1.
        seen: False where the box is only a place to be filled.
        rate: Steps a second.
    """

    tracks: np.ndarray
    steps: np.ndarray
    points: np.ndarray
    levels: np.ndarray
    seen: np.ndarray
    rate: float

    def __len__(self) -> int:
        return len(self.tracks)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last row of each box's track."""
        firsts = np.flatnonzero(np.diff(self.tracks, prepend=-1))
        lengths = np.diff(firsts, append=len(self))
        return firsts.repeat(lengths), (firsts + lengths - 1).repeat(lengths)

    @cached_property
    def units(self) -> np.ndarray:
        """Widths and heights."""
        return np.exp(self.points[:, SIZE])

    @cached_property
    def scales(self) -> np.ndarray:
        """What one unit of an offset from each box is in its point's coordinates."""
        return np.hstack([self.units, np.ones_like(self.units)])

    @cached_property
    def boxes(self) -> np.ndarray:
        """Corners."""
        return decode(self.points)

    @cached_property
    def frames(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in order of time, and where each step begins among them, from the first step to past the last."""
        order = np.argsort(self.steps, kind="stable")
        return order, self.steps[order].searchsorted(np.arange(self.steps.min(), self.steps.max() + 2))

    @cached_property
    def overlaps(self) -> Overlaps:
        """How the boxes of each frame meet."""
        return Overlaps(*_overlaps(self.boxes, self.seen, *self.frames))

    @cached_property
    def camera(self) -> np.ndarray:
        """For each box, the sum until its frame of the shifts that most tracks share. It is a path in pixels."""
        rows = 1 + np.flatnonzero(
            (np.diff(self.tracks) == 0) & (np.diff(self.steps) == 1) & self.seen[1:] & self.seen[:-1]
        )
        steps = self.steps - self.steps.min()
        own, count, heights = steps[rows], steps.max() + 1, self.units[rows, 1:]
        moves, weights = self.points[rows, PLAIN] - self.points[rows - 1, PLAIN], np.ones((len(rows), 1))
        for _ in range(3):
            totals = np.bincount(own, weights[:, 0], count) + 1e-9
            shifts = np.column_stack([np.bincount(own, each, count) / totals for each in (weights * moves).T])
            weights = 1 / (0.02 + np.abs(moves - shifts[own]).sum(axis=1, keepdims=True) / heights)
        return shifts.cumsum(axis=0)[steps]

    @cached_property
    def coordinates(self) -> np.ndarray:
        """The points, and their steadied centres."""
        return np.hstack([self.points, self.points[:, PLAIN] - self.camera])

    @cached_property
    def filtered(self) -> tuple[np.ndarray, np.ndarray]:
        """The states (N, 3, 3, 6) of the relation tracker's three filters, run onward and run backward in time."""
        onward = _filter(self.coordinates, self.steps / self.rate, self.tracks, self.seen)
        backwards = (
            np.ascontiguousarray(column[::-1])
            for column in (self.coordinates, -self.steps / self.rate, self.tracks, self.seen)
        )
        return onward, _filter(*backwards)[::-1]

    @cached_property
    def scores(self) -> np.ndarray:
        """Each box's level and rank, from -1 to 1. Both are 0 if the scores are all alike."""
        ranks = np.zeros(len(self))
        ranks[self.seen] = (2 * rankdata(self.levels[self.seen]) - 1) / self.seen.sum() - 1
        return np.column_stack([(2 * self.levels - 1) * ranks.any(), ranks])

    @cached_property
    def strain(self) -> np.ndarray:
        """How far each box lies from the steady filter and from the agile one, in widths and heights."""
        positions = self.filtered[0][:, POSITION, STEADY : AGILE + 1, PLAIN]
        return (np.abs(positions - self.points[:, None, PLAIN]) / self.units[:, None]).sum(axis=2).clip(max=1)

    @cached_property
    def scene(self) -> np.ndarray:
        """The feature ``scene``, which all boxes share."""
        rows = np.flatnonzero(self.seen)
        waits = np.diff(self.steps[rows])[np.diff(self.tracks[rows]) == 0].clip(max=max(self.rate, 2))
        strains, firsts = self.strain[rows].mean(axis=0), self.frames[0][self.frames[1][:-1]]
        sway = np.abs(np.diff(self.camera[firsts[:: math.ceil(self.rate / 2)]], 2, axis=0)).sum(axis=1)
        return np.array(
            [
                np.clip(math.log(30 / self.rate), -1, 3.5),
                *squash([40, 200] * strains),
                4 * (1 - (len(waits) + 1) / (waits.sum() + 1)),
                squash(10 * sway.sum() / (len(sway) + 1) / self.usual_height),
            ]
        )

    @cached_property
    def usual_height(self) -> float:
        """The median."""
        return float(np.median(self.units[self.seen, 1]))

    def shape(self, rows: np.ndarray | slice) -> np.ndarray:
        """The feature ``shape`` of some boxes."""
        width, height = self.units[rows].T
        return np.log(np.column_stack([height / self.usual_height, 2.5 * width / height])).clip(-3, 3)

    def margin(self, rows: np.ndarray | slice) -> np.ndarray:
        """The feature ``margin``: how near the centres of some boxes are to the outermost of all, along x and y."""
        low, high = np.quantile(self.points[self.seen, PLAIN], [0.002, 0.998], axis=0)
        centres = self.points[rows, PLAIN]
        return 1 - (np.minimum(centres - low, high - centres) / self.units[rows]).clip(-2, 2)

    def mean_around(
        self, values: np.ndarray, before: float, after: float, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """The means of columns over the seen boxes of the same track, within so many seconds of some rows."""
        totals = self.sum_around(
            np.column_stack([values, np.ones(len(self))]) * self.seen[:, None], before, after, rows
        )
        return totals[:, :-1] / totals[:, -1:].clip(min=1)

    def sum_around(self, values: np.ndarray, before: float, after: float, rows: np.ndarray | None = None) -> np.ndarray:
        """The sums of columns over the boxes of the same track that are within so many seconds' worth of rows."""
        rows = np.arange(len(self)) if rows is None else rows
        sums, (first, last) = np.zeros((len(self) + 1, values.shape[1])), self.bounds
        np.cumsum(values, axis=0, out=sums[1:])
        start, stop = rows - math.ceil(before * self.rate), rows + math.ceil(after * self.rate)
        return sums[np.minimum(stop, last[rows]) + 1] - sums[np.maximum(start, first[rows])]


def squash(values: Any) -> np.ndarray:
    """Small values as they are, and large ones as logarithms."""
    return np.arcsinh(values, dtype=np.float32)


def duration(seconds: np.ndarray) -> np.ndarray:
    """Times as features. All past five seconds are alike."""
    return np.log1p(10 * np.minimum(seconds, 5), dtype=np.float32) / 2


@compiled
def _filter(coordinates: np.ndarray, seconds: np.ndarray, tracks: np.ndarray, seen: np.ndarray) -> np.ndarray:
    states, running, begun = np.empty((len(tracks), 3, 3, 6), np.float32), np.zeros((3, 6, 5)), False
    for row in range(len(tracks)):
        begun = begun and tracks[row] == tracks[row - 1]
        for kind in range(3):
            for axis in range(6):
                state, own = running[kind, axis], axis % 4
                if begun:
                    noise = ACCELERATION[kind, own], DIFFUSION[kind, own], DAMPING[kind, own]
                    state[0], state[1], state[2], state[3], state[4] = _predicted(
                        state, seconds[row] - seconds[row - 1], *noise
                    )
                    if seen[row]:
                        state[0], state[1], state[2], state[3], state[4] = _corrected(state, coordinates[row, axis])
                else:
                    state[POSITION], state[VELOCITY], state[VARIANCE] = (
                        coordinates[row, axis],
                        0,
                        1 if seen[row] else UNKNOWN,
                    )
                    state[3], state[4] = 0, INITIAL_SPEED[kind, own]
                for part in range(3):
                    states[row, part, kind, axis] = state[part]
        begun = begun or seen[row]
    return states


@compiled
def _overlaps(boxes: np.ndarray, seen: np.ndarray, order: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, ...]:
    partner, most, behind, unseen = (
        np.full(len(boxes), -1),
        np.zeros(len(boxes)),
        np.zeros(len(boxes)),
        np.zeros(len(boxes)),
    )
    for step in range(len(starts) - 1):
        rows = order[starts[step] : starts[step + 1]]
        frame = [(boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]) for row in rows]
        for place, own in enumerate(frame):
            for other, theirs in enumerate(frame):
                if (theirs[0] < own[2]) & (theirs[2] > own[0]) & (theirs[1] < own[3]) & (
                    theirs[3] > own[1]
                ) and other != place:
                    row, overlap = rows[place], geometry.iou(own, theirs)
                    if not seen[rows[other]]:
                        unseen[row] = max(unseen[row], overlap)
                        continue
                    if overlap > most[row]:
                        partner[row], most[row] = rows[other], overlap
                    if theirs[3] > own[3]:
                        behind[row] = max(behind[row], geometry.intersection(own, theirs) / geometry.area(own))
    return partner, most, behind, unseen
