import numpy as np

from relgraph.data.table import BoxTable
from relgraph.motion.kalman import encode
from relgraph.tracking.flow import fragments
from relgraph.tracking.flow.fragments import MOTION, find_fragments, last_ends, transitions, without_camera_motion


def boxes_at(frames, lefts):
    return BoxTable.of(frames, [[left, 100, left + 50, 230] for left in lefts])


def test_fragments_break_at_a_rival_a_missed_frame_and_a_jump():
    detections = boxes_at([1, 2, 3, 3, 4, 6, 7, 8], [100, 102, 101, 104, 103, 103, 104, 140])
    assert find_fragments(detections).tolist() == [0, 0, 1, 2, 3, 4, 4, 5]


def test_a_shift_that_most_share_is_the_cameras_and_a_lone_walkers_is_not():
    crowd = boxes_at(np.repeat([1, 2, 3], 4), np.add.outer([0, 5, 12], [0, 200, 400, 600]).ravel())
    steady = without_camera_motion(crowd, find_fragments(crowd))
    np.testing.assert_allclose(steady.boxes, np.tile(crowd.boxes[:4], (3, 1)))
    walker = crowd[::4]
    np.testing.assert_array_equal(without_camera_motion(walker, find_fragments(walker)).boxes, walker.boxes)


def test_ends_equal_filtering_each_fragment_alone():
    labels = np.array([0, 1, 1, 2, 1, 2, 3, 1])
    detections = boxes_at([1, 1, 2, 2, 3, 3, 4, 4], np.random.default_rng(0).uniform(0, 99, 8))
    ends = last_ends(detections, labels, 25)
    assert ends.frames.tolist() == [1, 4, 3, 4]
    for label in range(4):
        first, *others = encode(detections.boxes[labels == label])
        state = MOTION.start(first[None])
        for point in others:
            MOTION.predict(state, 1 / 25)
            MOTION.correct(state, np.array([0]), point[None])
        np.testing.assert_allclose(ends.states[label], state[0])


def test_blocks_find_every_link_within_reach_once():
    random, count = np.random.default_rng(0), 2 * fragments.BLOCK + 5
    frames, lefts = random.integers(1, 60, count), random.uniform(0, 900, count)
    ends = last_ends(boxes_at(frames, lefts), np.arange(count), 10)
    found = [pair for links in transitions(ends, ends, 10, 0.5) for pair in zip(*links[:2], strict=True)]
    assert sorted(found) == [
        (i, j)
        for i, j in np.ndindex(count, count)
        if 0 < (step := frames[j] - frames[i]) <= 6
        and abs(lefts[j] - lefts[i]) < 130 * (fragments.REACH + fragments.SPEED * step / 10)
    ]
