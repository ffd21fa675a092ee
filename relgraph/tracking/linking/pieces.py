"""Cutting tracks where their identity is in doubt, and finding what may continue each piece."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from relgraph.compiled import compiled, keep_least
from relgraph.motion.kalman import POSITION, VELOCITY
from relgraph.tracking.linking.trails import SIZE, STEADIED, Trails
from relgraph.tracking.relation.motion import SLOW

LONGEST_GAP = 5.0  # seconds, that a link may span
BRIEF = 0.4  # seconds. No more may lie between two pieces whose tracks both go on unbroken.
CROSSING, TOUCHING, LEAP = 0.35, 0.2, 0.6  # overlaps, and a step's share of the box
CANDIDATES, NEIGHBOURS = 8, 4  # for each end of a piece
MOST_HEADS = 20_000  # that are looked at for one tail


class Pieces(NamedTuple):
    """Runs of rows of :class:`Trails`: each piece's first row and its last, and each row's piece."""

    heads: np.ndarray
    tails: np.ndarray
    of_rows: np.ndarray


def cut(trails: Trails) -> Pieces:
    """Cut a track at each gap and leap, where it overlaps another most, and where one that it touches is cut."""
    last, (partner, overlap, *_) = np.arange(len(trails)) == trails.bounds[1], trails.overlaps
    leaps = np.abs(np.diff(trails.coordinates, axis=0, append=0))
    leaps = np.maximum((leaps[:, STEADIED] / trails.units).max(axis=1), 2 * leaps[:, 3])
    usual = trails.mean_around(leaps * ~last, 0.3, 0.3)[:, 0]
    is_tail = last | (np.diff(trails.steps, append=0) != 1) | (leaps > LEAP / 2 + 2 * usual)

    apart = overlap + 2.0 * (trails.tracks % 2 == 0)  # so that the peak of one track does not hide the next one's
    rising = np.diff(overlap, prepend=0) > 0
    peaks = (overlap > CROSSING) & rising & (apart >= maximum_filter1d(apart, 1 + 2 * math.ceil(0.25 * trails.rate)))
    touching = overlap > TOUCHING
    before_heads = partner[np.roll(is_tail, 1) & touching] - 1
    is_tail |= peaks
    is_tail[np.append(partner[is_tail & touching], before_heads)] = True
    tails = np.flatnonzero(is_tail)
    return Pieces(np.append(0, tails[:-1] + 1), tails, np.cumsum(np.roll(is_tail, 1)) - 1)


def find_links(trails: Trails, pieces: Pieces, classes: np.ndarray) -> np.ndarray:
    """The pieces (2, L) of each possible link: a piece's next one in its track, and those that begin near its path."""
    heads, tails, _ = pieces
    waits = np.append(trails.steps[heads[1:]] - trails.steps[tails[:-1]], 0)
    follows = np.append(trails.tracks[heads[1:]] == trails.tracks[tails[:-1]], False) & (
        waits <= longest_gap(trails.rate)
    )
    onward, backward = trails.filtered
    starts = np.hstack([backward[heads, POSITION, SLOW, SIZE], trails.coordinates[heads, STEADIED]])
    ends = np.hstack(
        [
            onward[tails, POSITION, SLOW, SIZE],
            trails.coordinates[tails, STEADIED],
            onward[tails, VELOCITY, SLOW, STEADIED],
        ]
    )
    order, seconds = np.argsort(trails.steps[heads], kind="stable"), trails.steps / trails.rate
    first = trails.steps[heads[order]].searchsorted(trails.steps[tails], "right")
    stop = trails.steps[heads[order]].searchsorted(trails.steps[tails] + longest_gap(trails.rate), "right")
    brief = max(BRIEF, 1.5 / trails.rate)
    return _find_links(
        ends,
        starts,
        seconds[tails],
        seconds[heads],
        order,
        first,
        np.minimum(stop, first + MOST_HEADS),
        follows,
        follows & (waits == 1),
        classes,
        brief,
    ).copy()


def longest_gap(rate: float) -> int:
    """The most steps from one piece to the next."""
    return min(max(round(LONGEST_GAP * rate), 2), 1200)


def find_neighbours(trails: Trails, rows: np.ndarray) -> np.ndarray:
    """For each of some rows, those of the nearest boxes of its frame, with -1 where there are too few."""
    return _nearest(trails.points, trails.steps - trails.steps.min(), *trails.frames, rows)


@compiled
def _find_links(
    ends: np.ndarray,
    starts: np.ndarray,
    end_times: np.ndarray,
    start_times: np.ndarray,
    order: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    follows: np.ndarray,
    unbroken: np.ndarray,
    classes: np.ndarray,
    brief: float,
) -> np.ndarray:
    links, count = np.empty((2, (CANDIDATES + 1) * len(ends)), np.int64), 0
    costs, chosen = np.empty(CANDIDATES), np.empty(CANDIDATES, np.int64)
    for piece, end in enumerate(ends):
        extent, found = 2.5 * math.exp(end[0] + end[1]), 0  # the square of a walker's height
        for later in order[first[piece] : stop[piece]]:
            start, gap = starts[later], start_times[later] - end_times[piece]
            goes_on = unbroken[piece] + unbroken[later - 1]
            if (
                (later == piece + 1 and follows[piece])
                or classes[later] != classes[piece]
                or (goes_on == 2 and gap > brief)
            ):
                continue
            distance = math.inf
            for carried in (0.0, gap):
                x, y = start[2] - end[2] - carried * end[4], start[3] - end[3] - carried * end[5]
                distance = min(distance, (x * x + 2 * y * y) / extent + 4 * (start[1] - end[1]) ** 2)
            reach = (0.5 + 0.8 * gap + 2 * min(gap, 0.3)) * (1 if goes_on else 2)
            if distance < reach**2:
                found = keep_least(
                    costs,
                    chosen,
                    found,
                    math.sqrt(distance) / (1 + gap) + (0.06 + 0.1 * unbroken[later - 1]) * gap,
                    later,
                )
        if follows[piece]:
            links[0, count], links[1, count], count = piece, piece + 1, count + 1
        for later in chosen[:found]:
            links[0, count], links[1, count], count = piece, later, count + 1
    return links[:, :count]


@compiled
def _nearest(
    points: np.ndarray, steps: np.ndarray, order: np.ndarray, starts: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    nearest, distances = np.full((len(rows), NEIGHBOURS), -1), np.empty(NEIGHBOURS)
    for index, row in enumerate(rows):
        own, found, extent = points[row], 0, math.exp(2 * points[row, 3])
        for other in order[starts[steps[row]] : starts[steps[row] + 1]]:
            if other != row:
                theirs = points[other]
                distance = ((theirs[0] - own[0]) ** 2 + (theirs[1] - own[1]) ** 2) / extent + 4 * (
                    theirs[3] - own[3]
                ) ** 2
                found = keep_least(distances, nearest[index], found, distance, other)
    return nearest
