"""All tracks of a recording, to be worked through in stretches of time so that memory stays bounded."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from relgraph.boxes import iou
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.motion.kalman import encode
from relgraph.tracking.cadence import detector_runs
from relgraph.tracking.linking.pieces import longest_gap
from relgraph.tracking.linking.trails import Trails
from relgraph.tracking.scores import Scale, find_scale

STRETCH = 100_000  # boxes, unless the context on both sides would be more
CONTEXT = 2  # longest gaps
FLICKER = 0.3  # the overlap above which a change of class is a slip of the label, and not an identity used again
MOST_THREADS = 4  # each of which takes some 250 MB

Result = TypeVar("Result")


@dataclass(frozen=True)
class Recording:
    """Some rows of a table, in the order of their tracks and then of time.

    Attributes:
        table: The boxes.
        rows: Those that take part.
        tracks: Each one's track, counted from 0.
        steps: Its time, in runs of the detector, which may have skipped frames.
        classes: The class that most of each track's boxes have.
        clock: The steps that have boxes, and their frames.
        rate: Steps a second.
        scale: That of the scores.
    """

    table: BoxTable
    rows: np.ndarray
    tracks: np.ndarray
    steps: np.ndarray
    classes: np.ndarray
    clock: tuple[np.ndarray, np.ndarray]
    rate: float
    scale: Scale

    @classmethod
    def of(cls, table: BoxTable, rows: np.ndarray, frame_rate: float) -> Self:
        """Order one or more rows."""
        rows = rows[np.lexsort((table.frames[rows], table.ids[rows]))]
        own, goes_on = table.frames[rows], np.diff(table.ids[rows]) == 0
        if len(twice := rows[1:][goes_on & (np.diff(own) == 0)]):
            raise InputError(f"id {table.ids[twice[0]]} appears twice in frame {table.frames[twice[0]]}")
        turns = np.flatnonzero(goes_on & (np.diff(table.classes[rows]) != 0))
        goes_on[turns] = iou(table.boxes[rows[turns]], table.boxes[rows[turns + 1]]) > FLICKER
        frames, tracks = np.unique(own), np.append(0, np.cumsum(~goes_on))
        runs, rate = detector_runs(frames, frame_rate)
        scale = find_scale(np.nan_to_num(table.scores[rows[:: 1 + len(rows) // STRETCH]], nan=1))
        return cls(
            table,
            rows,
            tracks,
            runs[frames.searchsorted(own)],
            _majority(tracks, table.classes[rows]),
            (runs, frames),
            rate,
            scale,
        )

    @property
    def span(self) -> range:
        """From the first step with a box to the last."""
        return range(self.clock[0][0], self.clock[0][-1] + 1)

    def frames_of(self, steps: np.ndarray) -> np.ndarray:
        """The frame of each step."""
        return np.rint(np.interp(steps, *self.clock)).astype(np.int64)

    def regrouped(self, tracks: np.ndarray) -> Self:
        """The same boxes in other tracks, each of which is of one class."""
        order, classes = np.lexsort((self.steps, tracks)), np.empty(tracks.max() + 1, np.int64)
        classes[tracks] = self.classes[self.tracks]
        return replace(self, rows=self.rows[order], tracks=tracks[order], steps=self.steps[order], classes=classes)

    def by_stretch(self, work: Callable[[np.ndarray, Trails, range], Result], threads: int = 1) -> list[Result]:
        """Work on each stretch: on its places among ``rows`` with those of its context, their trails, and its steps."""
        by_time, context = np.argsort(self.steps, kind="stable"), CONTEXT * longest_gap(self.rate)
        ends, borders = np.bincount(self.steps).cumsum(), [self.span.start]  # of each step's rows in that order
        while borders[-1] < self.span.stop:
            borders.append(max(ends.searchsorted(ends[borders[-1] - 1] + STRETCH, "right"), borders[-1] + 2 * context))

        def on(start: int, stop: int) -> Result:
            places = np.sort(by_time[ends[max(start - context - 1, 0)] : ends[min(stop + context, len(ends)) - 1]])
            return work(places, self.trails(places), range(start, stop))

        with ThreadPoolExecutor(min(threads, MOST_THREADS)) as pool:
            return list(pool.map(on, borders, borders[1:]))

    def trails(self, places: np.ndarray | slice) -> Trails:
        """Those of some places among ``rows``."""
        rows = self.rows[places]
        levels = self.scale.probabilities(np.nan_to_num(self.table.scores[rows], nan=self.scale.highest))
        return Trails(
            self.tracks[places],
            self.steps[places],
            encode(self.table.boxes[rows]),
            levels,
            np.ones(len(rows), bool),
            self.rate,
        )


def _majority(tracks: np.ndarray, classes: np.ndarray) -> np.ndarray:
    changes = np.flatnonzero(np.diff(tracks, prepend=-1) | np.diff(classes, prepend=0))
    kinds, runs = np.unique(np.column_stack([tracks[changes], classes[changes]]), axis=0, return_inverse=True)
    votes = np.bincount(runs, np.diff(changes, append=len(tracks)))
    kinds = kinds[np.lexsort((votes, kinds[:, 0]))]
    return kinds[np.diff(kinds[:, 0], append=-1) != 0, 1]
