import numpy as np
import pytest

from relgraph.tracking.scores import MEMORY, Kind, ScoreStatistics, find_scale


def confidences(statistics, scores):
    statistics.observe(np.array(scores, float))
    return statistics.confidences(np.array(scores, float))


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0, 0.2, 1], [0, 0.2, 1]),
        ([20, 50, 100], [0.2, 0.5, 1]),
        ([0.01, 0.04], [0.25, 1]),
        ([-np.log(3), 0, np.log(3)] * 2, [1 / 3, 2 / 3, 1] * 2),
        ([0, np.log(9)], [5 / 9, 1]),
        ([-1000, -1000 - np.log(2)], [1, 0.5]),
        ([0, 1, 0], [1, 1, 1]),
        ([-1, -1], [1, 1]),
        ([0, 0], [1, 1]),
        ([0.4, 0.8, 85, -3], [0.5, 1, 1, 0.5]),
        ([], []),
    ],
)
def test_scales(scores, expected):
    np.testing.assert_allclose(confidences(ScoreStatistics(), scores), expected)


def test_earlier_frames_set_the_scale():
    statistics = ScoreStatistics()
    confidences(statistics, [0.8])
    assert confidences(statistics, [0.2]).tolist() == [0.25]
    assert confidences(statistics, [0.0, 1.0]).tolist() == [0, 1]


def test_the_best_score_outlasts_the_memory():
    statistics = ScoreStatistics()
    confidences(statistics, [0.8])
    assert confidences(statistics, [0.2] * MEMORY)[0] == 0.25
    assert len(statistics.recent) == MEMORY


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("low", "high", "kind"), [(0, 1, Kind.PROBABILITIES), (0, 100, Kind.PERCENTAGES), (-1, 4, Kind.MARGINS)]
)
def test_a_few_strays_leave_the_others_as_they_were(seed, low, high, kind):
    rng = np.random.default_rng(seed)
    scores = rng.uniform(low, high, 900)
    scale = find_scale(np.append(scores, rng.choice([-1e3, 850, 1e9], 5)))
    assert scale.kind is kind
    np.testing.assert_array_equal(scale.probabilities(scores), find_scale(scores).probabilities(scores))
