"""Pairing tracks with detections."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

DENSE_UP_TO = 100_000  # rows times columns: below this the dense solver is the faster


def match_globally(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the pairs with the largest total gain. Only pairs that gain something are made."""
    rows, columns = linear_sum_assignment(np.maximum(gains, 0), maximize=True)
    worthwhile = gains[rows, columns] > 0
    return rows[worthwhile], columns[worthwhile]


def match_among(
    rows: np.ndarray, columns: np.ndarray, gains: np.ndarray, shape: tuple[int, int], dense_up_to: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """:func:`match_globally` for a matrix of which only some entries are given, in memory linear in those."""
    height, width = shape
    if height * width <= (dense_up_to or DENSE_UP_TO):
        matrix = np.zeros(shape)
        matrix[rows, columns] = gains
        return match_globally(matrix)
    good, own = gains > 0, np.arange(height)  # each row gets a column of its own, which stands for no match
    entries = np.array([np.append(rows[good], own), np.append(columns[good], width + own)], np.int32)
    whole = np.ceil(1e4 * np.append(gains[good], np.zeros(height)))  # on near ties the solver bids for very long
    weights = csr_array((1 + whole, entries))
    rows, columns = min_weight_full_bipartite_matching(weights, maximize=True)
    return rows[columns < width], columns[columns < width]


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
