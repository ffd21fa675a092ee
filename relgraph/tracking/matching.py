"""Pairing tracks with detections."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def match_globally(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the pairs with the largest total gain. Only pairs that gain something are made."""
    rows, columns = linear_sum_assignment(np.maximum(gains, 0), maximize=True)
    worthwhile = gains[rows, columns] > 0
    return rows[worthwhile], columns[worthwhile]


def unmatched(count: int, matched: np.ndarray) -> np.ndarray:
    """The indices below ``count`` that are not in ``matched``."""
    left = np.ones(count, bool)
    left[matched] = False
    return np.flatnonzero(left)
