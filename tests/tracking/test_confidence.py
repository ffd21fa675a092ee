import numpy as np
import pytest

from relgraph.tracking.confidence import ScoreScale


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0, 0.2, 1], [0, 0.2, 1]),
        ([20, 50, 100], [0.2, 0.5, 1]),
        ([0.01, 0.04], [0.25, 1]),
        ([-np.log(3), 0, np.log(3)], [1 / 3, 2 / 3, 1]),
        ([0, np.log(9)], [5 / 9, 1]),
        ([-1000, -1000 - np.log(2)], [1, 0.5]),
        ([0, 1, 0], [1, 1, 1]),
        ([-1, -1], [1, 1]),
        ([0, 0], [1, 1]),
        ([], []),
    ],
)
def test_scales(scores, expected):
    np.testing.assert_allclose(ScoreScale().confidences(np.array(scores, float)), expected)


def test_earlier_frames_set_the_scale():
    scale = ScoreScale()
    scale.confidences(np.array([0.8]))
    assert scale.confidences(np.array([0.2])).tolist() == [0.25]
    assert scale.confidences(np.array([0.0, 1.0])).tolist() == [0, 1]
