from itertools import permutations

import numpy as np
import pytest

from relgraph.tracking import matching
from relgraph.tracking.matching import match_globally, match_greedily, unmatched

COSTS = np.array([[1, 4, 5], [5, 7, 6], [5, 8, 8]])


def random_gains(seed):
    random = np.random.default_rng(seed)
    return random.normal(size=random.integers(1, 5, 2))


def test_the_three_by_three_example_costs_fifteen():
    assert COSTS[match_globally(10 - COSTS)].sum() == 15


def test_the_best_pair_first_can_cost_more_in_all():
    costs = np.array([[1, 2], [2, 9]])
    assert (costs[match_greedily(10 - costs)].sum(), costs[match_globally(10 - costs)].sum()) == (10, 4)


@pytest.mark.parametrize("seed", range(20))
def test_global_matching_equals_brute_force(seed):
    gains = random_gains(seed)
    square = np.pad(gains.clip(0), [(0, 4 - size) for size in gains.shape])
    best = max(square[range(4), order].sum() for order in permutations(range(4)))
    assert gains[match_globally(gains)].sum() == pytest.approx(best)


@pytest.mark.parametrize("seed", range(20))
def test_greedy_matching_equals_striking_out_rows_and_columns(seed):
    left, expected = random_gains(seed), []
    while left.max() > 0:
        row, column = np.unravel_index(left.argmax(), left.shape)
        expected.append((row, column))
        left[row] = left[:, column] = 0
    assert list(zip(*match_greedily(random_gains(seed)), strict=True)) == expected


@pytest.mark.parametrize("match", [match_globally, match_greedily])
@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (2, 2)])
def test_no_gain_no_pair(match, shape):
    gains = np.zeros(shape)
    assert gains[match(gains)].size == 0


def test_unmatched():
    assert unmatched(5, np.array([3, 0])).tolist() == [1, 2, 4]


@pytest.mark.parametrize("seed", range(10))
def test_sparse_matching_equals_dense(seed, monkeypatch):
    monkeypatch.setattr(matching, "DENSE_UP_TO", 0)
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 30, 2))
    gains = random.normal(size=shape) * (random.random(shape) < 0.2)
    rows, columns = gains.nonzero()
    np.testing.assert_array_equal(
        matching.match_among(rows, columns, gains[rows, columns], shape), match_globally(gains)
    )
