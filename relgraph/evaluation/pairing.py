"""Ground truth and results side by side, frame by frame, under MOTChallenge's rules."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from relgraph.boxes import iou
from relgraph.data.boxfile import repeated_identity
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError

MATCH_OVERLAP = 0.5 - np.finfo(float).eps  # one half, with TrackEval's allowance for rounding
DISTRACTORS = (2, 7, 8, 12)  # person on a vehicle, static person, distractor, reflection
MOT20_DISTRACTORS = (*DISTRACTORS, 6)  # and non-motorised vehicle


class FramePair(NamedTuple):
    """The identities that count in one frame, and the overlap of each true box (row) with each result (column)."""

    frame: int
    true_ids: np.ndarray
    result_ids: np.ndarray
    overlaps: np.ndarray


def distractor_rows(sequence_name: str, truth: BoxTable) -> np.ndarray:
    """Which true boxes look like people, so that reporting them is neither right nor wrong."""
    return np.isin(truth.classes, MOT20_DISTRACTORS if sequence_name.startswith("MOT20") else DISTRACTORS)


def with_results(
    sequences: Iterable[Sequence], results: Mapping[str, BoxTable]
) -> list[tuple[str, BoxTable, BoxTable]]:
    """Each sequence's name, ground truth and result, checked to belong together."""
    found = []
    for sequence in sequences:
        if sequence.truth is None:
            raise InputError(f"{sequence.name} has no ground truth")
        if sequence.name not in results:
            raise InputError(f"there is no result for {sequence.name}")
        _check_frames(sequence, sequence.truth, results[sequence.name])
        if 0 < np.abs(results[sequence.name].boxes).max(initial=0) <= 1.5 < sequence.truth.boxes.max(initial=0):
            raise InputError(f"{sequence.name}: the results lie in 0-1, but the ground truth is in pixels")
        found.append((sequence.name, sequence.truth, results[sequence.name]))
    if not found:
        raise InputError("there are no sequences to score")
    return found


def rows_by_frame(first: BoxTable, second: BoxTable) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each frame that either table has, with its rows in both."""
    frames = np.union1d(first.frames, second.frames)

    def split(table: BoxTable) -> list[np.ndarray]:
        order = np.argsort(table.frames, kind="stable")
        return np.split(order, table.frames[order].searchsorted(frames))[1:]

    return zip(frames.tolist(), split(first), split(second), strict=True)


def pair_frames(name: str, truth: BoxTable, tracks: BoxTable) -> Iterator[FramePair]:
    """The frames to score: pedestrians only, and without the results that match a distractor."""
    if repeat := repeated_identity(tracks):
        raise InputError(f"{name}: id {tracks.ids[repeat[0]]} appears twice in frame {tracks.frames[repeat[0]]}")
    is_distractor = distractor_rows(name, truth)
    is_scored = (truth.scores != 0) & np.isin(truth.classes, (-1, 1))
    for frame, true_rows, rows in rows_by_frame(truth, tracks):
        overlaps = iou(truth.boxes[true_rows, None], tracks.boxes[rows])
        distractors = is_distractor[true_rows]
        if (overlaps[distractors] >= MATCH_OVERLAP).any():
            eligible = np.where(overlaps >= MATCH_OVERLAP, overlaps, 0)
            matched_true, matched = linear_sum_assignment(-eligible)
            kept = np.ones(len(rows), bool)
            kept[matched] = ~(distractors[matched_true] & (eligible[matched_true, matched] > 0))
            rows, overlaps = rows[kept], overlaps[:, kept]
        scored = is_scored[true_rows]
        yield FramePair(frame, truth.ids[true_rows[scored]], tracks.ids[rows], overlaps[scored])


def _check_frames(sequence: Sequence, truth: BoxTable, result: BoxTable) -> None:
    if not len(result):
        return
    first, last, frames = int(result.frames.min()), int(result.frames.max()), sequence.frames
    one_late = len(truth) > 0 and truth.frames.min() == 0 and (first, last) == (1, truth.frames.max() + 1)
    if first < frames.start or one_late:
        raise InputError(
            f"{sequence.name}: the results number their frames from {first}, but the ground truth from {frames.start}"
        )
    if last >= frames.stop:
        raise InputError(f"{sequence.name}: the results reach frame {last}, but the sequence ends at {frames.stop - 1}")
