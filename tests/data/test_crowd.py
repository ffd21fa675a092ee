import numpy as np
import pytest

from relgraph.boxes import visible_share
from relgraph.data.crowd import simulate_crowd
from relgraph.data.simulated_detector import SimulatedDetector
from relgraph.evaluation.detection import evaluate_detections


def test_the_lower_box_hides_the_higher():
    boxes = np.array([[0.0, 0, 40, 80], [20, 0, 60, 90], [200, 0, 240, 80]])
    assert visible_share(boxes).tolist() == [0.5, 1, 1]
    assert visible_share(boxes, np.array([[190.0, 60, 250, 99]])).tolist() == [0.5, 1, 0.75]


def test_a_seed_fixes_the_crowd_and_its_pictures():
    first, again, other = (simulate_crowd(seed, frames=2).sequence for seed in (1, 1, 2))
    np.testing.assert_array_equal(list(first.footage), list(again.footage))
    assert not np.array_equal(first.truth.boxes, other.truth.boxes)


def test_groups_stay_together_and_people_get_hidden():
    crowd = simulate_crowd(0)
    truth = crowd.sequence.truth
    assert crowd.groups
    assert 0.05 < (truth.visibility < 0.3).mean() < 0.5
    for frame in truth.by_frame(crowd.sequence.frames):
        for group in crowd.groups:
            boxes = frame.boxes[np.isin(frame.ids, group)]
            assert not len(boxes) or np.ptp(boxes[:, 0]) < 2 * (boxes[0, 3] - boxes[0, 1])


@pytest.mark.parametrize("seed", range(3))
def test_a_skilled_detector_is_better(seed):
    crowd = simulate_crowd(seed, frames=40).sequence

    def precision(skill):
        found = SimulatedDetector(crowd.truth, crowd.image_size, 15, np.random.default_rng(seed), skill).detect()
        return evaluate_detections([crowd], {crowd.name: found})["COMBINED"]["AP"]

    assert precision(1) > precision(0) + 10
