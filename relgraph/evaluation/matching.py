"""True boxes and results side by side, frame by frame."""

from collections.abc import Iterator

import numpy as np

from relgraph.boxes import iou
from relgraph.data.table import BoxTable

MATCH_OVERLAP = 0.5 - np.finfo(float).eps  # one half, with TrackEval's allowance for rounding
SAMPLE_FRAMES = 100


def rows_by_frame(first: BoxTable, second: BoxTable) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each frame that either table has, with its rows in both."""
    frames = np.union1d(first.frames, second.frames)
    return zip(frames.tolist(), first.rows_by_frame(frames), second.rows_by_frame(frames), strict=True)


def closest(truth: BoxTable, result: BoxTable) -> tuple[np.ndarray, np.ndarray]:
    """For each result, the row of the true box that it overlaps most (-1 under one half), and that overlap."""
    claims, best = np.full(len(result), -1), np.zeros(len(result))
    nearby = np.flatnonzero(np.isin(truth.frames, result.frames))
    for _, true_rows, rows in rows_by_frame(truth[nearby], result):
        if len(true_rows):
            overlaps = np.nan_to_num(iou(result.boxes[rows, None], truth.boxes[nearby[true_rows]]))
            claims[rows], best[rows] = nearby[true_rows[overlaps.argmax(axis=1)]], overlaps.max(axis=1)
    return np.where(best >= MATCH_OVERLAP, claims, -1), best


def sampled(table: BoxTable) -> np.ndarray:
    """Which rows lie in an even sample of the frames: enough to check a file by."""
    frames = np.unique(table.frames)
    return np.isin(table.frames, frames[:: len(frames) // SAMPLE_FRAMES + 1])
