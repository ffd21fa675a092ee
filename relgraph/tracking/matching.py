"""Pairing tracks with detections."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def match_globally(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the pairs with the largest total gain. Only pairs that gain something are made."""
    rows, columns = linear_sum_assignment(np.maximum(gains, 0), maximize=True)
    worthwhile = gains[rows, columns] > 0
    return rows[worthwhile], columns[worthwhile]


def match_greedily(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the best pair, then of the best pair that is left, and so on while there is a gain."""
    rows, columns = np.nonzero(gains > 0)
    order = np.argsort(-gains[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return np.fromiter(pairs, np.intp), np.fromiter(pairs.values(), np.intp)


def unmatched(count: int, matched: np.ndarray) -> np.ndarray:
    """The indices below ``count`` that are not in ``matched``."""
    left = np.ones(count, bool)
    left[matched] = False
    return np.flatnonzero(left)
