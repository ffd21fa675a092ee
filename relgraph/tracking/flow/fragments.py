"""Fragments, the runs of detections that plainly show one object, and how likely one is to continue another."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from relgraph.boxes import iou, to_centres
from relgraph.data.table import BoxTable
from relgraph.motion.kalman import POSITION, KalmanFilter, encode
from relgraph.tracking.flow.paths import Links, chains

SURE_OVERLAP, SURE_LEAD = 0.5, 0.2  # a link is beyond doubt at this overlap, if no rival comes within this of it
MOTION = KalmanFilter(
    acceleration=np.array([10.0, 3, 0.3, 0.3]),
    diffusion=np.array([10.0, 10, 3, 3]),
    initial_speed=np.array([1500.0, 150, 10, 10]),
)
NOISE = np.array([0.03, 0.03, 0.1, 0.06])  # of a detection: its centre in box heights, its width and height as shares
FREEDOM = 10  # of the Student's t distribution that errors follow
REACH, SPEED = 1.0, 2.0  # in box heights, and per second: no link is considered beyond
STILL_VOTES = np.zeros((2, 2))  # for a camera at rest, so that one walker is not taken for a pan
BLOCK = 64  # fragments whose links are worked out at once


class Ends(NamedTuple):
    """The first or the last detection of each fragment, with the filter's state on getting there from the other end."""

    frames: np.ndarray
    classes: np.ndarray
    states: np.ndarray


def find_fragments(detections: BoxTable) -> np.ndarray:
    """Each detection's fragment. The detections are in order of frames."""
    earlier, later = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    starts = np.unique(detections.frames, return_index=True)[1]
    for (first, middle), (_, stop) in pairwise(pairwise([*starts, len(detections)])):
        if detections.frames[middle] == detections.frames[first] + 1:
            overlaps = iou(detections.boxes[first:middle, None], detections.boxes[middle:stop])
            overlaps *= detections.classes[first:middle, None] == detections.classes[middle:stop]
            rows, columns = np.nonzero(overlaps >= SURE_OVERLAP)
            rivals = np.maximum(_runners_up(overlaps)[rows], _runners_up(overlaps.T)[columns])
            sure = rivals <= overlaps[rows, columns] - SURE_LEAD
            earlier.append(first + rows[sure])
            later.append(middle + columns[sure])
    return chains(len(detections), np.concatenate(earlier), np.concatenate(later))


def _runners_up(overlaps: np.ndarray) -> np.ndarray:
    """The second largest value in each row."""
    return np.partition(overlaps, -2)[:, -2] if overlaps.shape[1] > 1 else np.zeros(len(overlaps))


def without_camera_motion(detections: BoxTable, fragments: np.ndarray) -> BoxTable:
    """The detections as a still camera would see them. Its shift into each frame is the median of the fragments'."""
    rows = np.argsort(fragments, kind="stable")
    continued = np.diff(fragments[rows]) == 0
    moves = np.full((len(rows), 2), np.nan)
    moves[rows[1:][continued]] = np.diff(to_centres(detections.boxes[rows])[:, :2], axis=0)[continued]
    _, starts, positions = np.unique(detections.frames, return_index=True, return_inverse=True)
    votes = (np.vstack([frame[~np.isnan(frame[:, 0])], STILL_VOTES]) for frame in np.split(moves, starts[1:]))
    drift = np.cumsum([np.median(frame, axis=0) for frame in votes], axis=0)
    return replace(detections, boxes=detections.boxes - np.tile(drift[positions], 2))


def last_ends(detections: BoxTable, fragments: np.ndarray, frame_rate: float) -> Ends:
    """Filter along all fragments at once, in the order of the rows. Reversed rows give the first ends."""
    rows, lengths = np.argsort(fragments, kind="stable"), np.bincount(fragments)
    points, starts = encode(detections.boxes[rows]), lengths.cumsum() - lengths
    longest_first = np.argsort(-lengths)
    first_rows, states = starts[longest_first], MOTION.start(points[starts[longest_first]])
    for step, running in enumerate(len(lengths) - np.bincount(lengths).cumsum()[1:-1], start=1):
        MOTION.predict(states[:running], 1 / frame_rate)
        MOTION.correct(states, np.arange(running), points[first_rows[:running] + step])
    last = rows[starts + lengths - 1]
    return Ends(detections.frames[last], detections.classes[last], states[np.argsort(longest_first)])


def transitions(tails: Ends, heads: Ends, frame_rate: float, longest_gap: float) -> Iterator[Links]:
    """In blocks, the links from each fragment's end to the starts within reach, with the cost of their motion."""
    by_end, by_start = np.argsort(tails.frames), np.argsort(heads.frames)
    start_frames, longest_step = heads.frames[by_start], longest_gap * frame_rate + 1.5
    for earlier in np.split(by_end, range(BLOCK, len(by_end), BLOCK)):
        ended = tails.frames[earlier]
        later = by_start[slice(*start_frames.searchsorted([ended[0] + 1, ended[-1] + longest_step]))]
        steps = heads.frames[later] - ended[:, None]
        here, there = tails.states[earlier, POSITION, :, None], heads.states[later, POSITION].T
        reach = (REACH + SPEED * steps / frame_rate) * np.exp(np.minimum(here[:, 3], there[3]))
        near = (here[:, 0] - there[0]) ** 2 + (here[:, 1] - there[1]) ** 2 < reach**2
        alike = tails.classes[earlier, None] == heads.classes[later]
        rows, columns = np.nonzero(near & alike & (steps > 0) & (steps < longest_step))
        tail, head = tails.states[earlier[rows]], heads.states[later[columns]]
        seconds = steps[rows, columns, None] / frame_rate
        costs = (_surprise(tail, head, seconds) + _surprise(head, tail, seconds)) / 2
        yield Links(earlier[rows], later[columns], costs)


def _surprise(origins: np.ndarray, targets: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The negative log-likelihood of each target's box, given its origin's motion. An exact, certain hit costs 0."""
    predicted = origins.copy()
    MOTION.predict(predicted, seconds)
    errors = (targets[:, POSITION] - predicted[:, POSITION]) / NOISE
    errors[:, :2] /= np.exp((origins[:, POSITION, 3:] + targets[:, POSITION, 3:]) / 2)
    variances = 1 + predicted[:, 2]
    return ((FREEDOM + 4) * np.log1p((errors**2 / variances).sum(1) / FREEDOM) + np.log(variances.prod(1))) / 2
