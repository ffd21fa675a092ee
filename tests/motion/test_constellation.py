import numpy as np
import pytest

from relgraph.motion.constellation import STILL, as_warp, find_motion
from relgraph.motion.kalman import warp_points


def street(rng, count):
    heights = rng.uniform(60, 200, count)
    return np.column_stack([rng.uniform(0, (1900, 1000), (count, 2)), np.log(0.4 * heights), np.log(heights)])


@pytest.mark.parametrize("seed", range(15))
def test_a_shift_and_a_zoom_are_found_among_misses_and_clutter(seed):
    rng = np.random.default_rng(seed)
    expected, zoom = street(rng, rng.integers(6, 32)), rng.uniform(0.88, 1.15)
    moved = warp_points(expected, as_warp([zoom, *((1 - zoom) * np.array([950, 500]) + rng.uniform(40, 120, 2))]))
    found = np.vstack(
        [(moved + rng.normal(0, [1.5, 1.5, 0.02, 0.02], moved.shape))[len(moved) // 5 :], street(rng, 10)]
    )
    motion, before, after = find_motion(expected, np.ones(len(expected)), rng.permutation(found))
    assert before < 0.4 and after > 0.7
    np.testing.assert_allclose(warp_points(expected, as_warp(motion)), moved, atol=5)


def test_boxes_that_fit_leave_the_camera_still():
    boxes = street(np.random.default_rng(0), 10)
    assert find_motion(boxes, np.ones(10), boxes + np.array([2, 0, 0, 0]))[0] == STILL
