"""Groups are judged twice a second at any frame rate, on boxes averaged over that half second."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from relgraph.data.table import BoxTable

MOMENT = 0.5  # seconds


class Moment(NamedTuple):
    """Everyone who was seen in one half second, in the order of their ids, with their mean box and mean time."""

    number: int
    ids: np.ndarray
    boxes: np.ndarray
    times: np.ndarray


def moment_number(seconds: np.ndarray | float) -> np.ndarray:
    """The moment that each time falls in, counted from 0. The margin covers rounding in summed frame intervals."""
    return np.floor(np.asarray(seconds) / MOMENT + 1e-4).astype(np.int64)


def average(ids: np.ndarray, boxes: np.ndarray, times: np.ndarray) -> Moment:
    """One moment, from all its sightings."""
    people, person, counts = np.unique(ids, return_inverse=True, return_counts=True)
    sums = np.zeros((len(people), 5))
    np.add.at(sums, person, np.column_stack([boxes, times]))
    means = sums / counts[:, None]
    return Moment(int(moment_number(times[0])), people, means[:, :4], means[:, 4])


def moments_of(tracks: BoxTable, frame_rate: float) -> Iterator[Moment]:
    """The moments in which anyone is seen, timed from the first frame with a box."""
    if len(tracks):
        times = (tracks.frames - tracks.frames.min()) / frame_rate
        order = times.argsort(kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(moment_number(times[order]))) + 1):
            yield average(tracks.ids[rows], tracks.boxes[rows], times[rows])
