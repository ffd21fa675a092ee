import numpy as np
import pytest

from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.tracking.flow import FlowTracker


def walk(frames, start=100, step=0, score=1.0):
    lefts = start + step * np.array(frames)
    return BoxTable.of(frames, [[left, 100, left + 50, 230] for left in lefts], scores=score)


def test_people_who_cross_unseen_keep_their_identities():
    frames = [*range(25), *range(36, 60)]
    tracks = FlowTracker().track(BoxTable.concatenate([walk(frames, 100, 4), walk(frames, 340, -4)]))
    np.testing.assert_allclose(tracks.boxes[tracks.ids == 1], walk(frames, 100, 4).boxes)
    np.testing.assert_allclose(tracks.boxes[tracks.ids == 2], walk(frames, 340, -4).boxes)


def test_a_lone_box_is_a_false_alarm_and_a_weak_start_is_kept_for_what_follows():
    scene = [walk(range(5), score=0.32), walk(range(5, 30)), walk([12], start=700)]
    tracks = FlowTracker().track(BoxTable.concatenate(scene))
    assert (tracks.frames.tolist(), set(tracks.ids)) == (list(range(30)), {1})


@pytest.mark.parametrize(
    ("settings", "identities"),
    [
        ({"longest_gap": 1}, 1),
        ({"longest_gap": 0.96}, 2),
        ({"miss_cost": 20}, 2),
        ({"entry_cost": 0, "exit_cost": 0}, 2),
    ],
)
def test_settings_decide_whether_a_second_is_bridged(settings, identities):
    assert FlowTracker(**settings).track(walk([*range(20), *range(50, 70)])).ids.max() == identities


def test_a_single_frame_is_tracked_and_bad_boxes_are_counted():
    tracker = FlowTracker()
    assert tracker.track(BoxTable.concatenate([walk([1]), walk([1], 400), walk([1], np.nan)])).ids.tolist() == [1, 2]
    assert tracker.counters.dropped == 1


@pytest.mark.parametrize("detections", [walk([1, 500, 2_000_000_000]), walk([1], np.nan)])
def test_an_empty_result_comes_with_a_reason(detections, caplog):
    assert len(FlowTracker().track(detections)) == 0
    assert "no tracks" in caplog.text


def test_without_smoothing_the_boxes_are_the_detectors():
    detections = walk(range(20))
    detections.boxes[:] += np.random.default_rng(0).normal(size=(20, 4))
    np.testing.assert_array_equal(FlowTracker(smoothing=0).track(detections).boxes, detections.boxes)
    assert FlowTracker().track(detections).boxes.std(axis=0).sum() < 0.8 * detections.boxes.std(axis=0).sum()


@pytest.mark.parametrize("name", ["min_confidence", "even_confidence", "entry_cost", "longest_gap", "smoothing"])
def test_a_bad_setting_is_named(name):
    with pytest.raises(InputError, match=name):
        FlowTracker(**{name: -1})
