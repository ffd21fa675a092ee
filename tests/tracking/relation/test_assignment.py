import numpy as np
import pytest

from relgraph.tracking.matching import match_globally
from relgraph.tracking.relation.assignment import assign


@pytest.mark.parametrize("seed", range(40))
def test_gains_as_much_as_the_dense_solver(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(0, 12, 2))
    gains = rng.normal(1, 2, shape).round(seed % 3) * (rng.random(shape) < rng.random())  # rounding makes ties
    index = np.stack(gains.nonzero())
    matches = assign(index, gains[tuple(index)], *shape)
    rows = np.flatnonzero(matches >= 0)
    assert len(set(matches[rows])) == len(rows)
    assert gains[rows, matches[rows]].sum() == pytest.approx(gains[match_globally(gains)].sum())
