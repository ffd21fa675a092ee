import numpy as np
import pytest

from relgraph.errors import InputError
from relgraph.tracking.tracktor import Tracktor
from tests.painted import PaintDetector, paint, person


def run(frames, frame_rate=10, **settings):
    tracker = Tracktor(PaintDetector(), frame_rate, **settings)
    return [tracker.update(image=paint(people)) for people in frames]


def identities(results):
    return sorted({int(identity) for tracks in results for identity in tracks.ids})


def test_private_detections_cost_one_pass_of_each_stage():
    detector = PaintDetector()
    tracker = Tracktor(detector, 10)
    for step in range(12):
        people = {1: person(10 + 4 * step), 2: person(200 - 3 * step)}
        tracks = tracker.update(image=paint(people))
        assert tracks.ids.tolist() == [1, 2] and tracks.rows.tolist() == [-1, -1] and not tracks.predicted.any()
        np.testing.assert_allclose(tracks.boxes, list(people.values()), atol=1.5)
    assert detector.passes == {"features": 12, "regress": 12}


def test_only_public_detections_start_tracks_and_the_head_refines_them():
    tracker, image = Tracktor(PaintDetector(), 10), paint({1: person(50), 2: person(150)})
    assert len(tracker.update([], image=image)) == 0
    tracks = tracker.update([person(100), person(54, 44), [0, 0, np.nan, 5]], [0.9, -3, 1], image=image)
    np.testing.assert_allclose(tracks.boxes, [person(50)], atol=1e-3)
    assert tracks.rows.tolist() == [1] and tracker.counters.dropped == 1
    assert tracker.update([person(52)], image=image).rows.tolist() == [0]
    tracks = tracker.update([], image=image)
    assert (tracks.ids.tolist(), tracks.rows.tolist(), tracks.predicted.tolist()) == ([1], [-1], [False])


@pytest.mark.parametrize("frame_rate", [10, 30])
@pytest.mark.parametrize(("gap", "returns", "expected"), [(0.8, 1, [1]), (0.8, 4, [1, 2]), (4, 1, [1, 2])])
def test_a_lost_track_is_revived_in_time_and_by_the_same_look(frame_rate, gap, returns, expected):
    times = np.arange(0, gap + 1, 1 / frame_rate)
    frames = [
        {} if 0.5 <= time < 0.5 + gap else {1 if time < 0.5 else returns: person(20 + 30 * time)} for time in times
    ]
    assert identities(run(frames, frame_rate)) == expected


def test_a_lookalike_far_away_is_someone_else():
    assert identities(run([{1: person(10)}] * 3 + [{}] + [{1: person(200)}] * 3)) == [1, 2]


def test_identities_survive_a_crossing():
    results = run([{1: person(60 + 4 * step), 2: person(180 - 4 * step, 42)} for step in range(30)])
    assert identities(results) == [1, 2]
    np.testing.assert_allclose(results[-1].boxes[:, 0], [176, 64], atol=2)


def test_boxes_in_a_gap_are_marked_as_predicted():
    frames = [{1: person(10 + 3 * step)} if step not in (15, 16, 17) else {} for step in range(20)]
    results = run(frames, coast=0.25)
    assert [tracks.predicted.tolist() for tracks in results[14:19]] == [[False], [True], [True], [], [False]]
    np.testing.assert_allclose(results[16].boxes, [person(58)], atol=1)


@pytest.mark.parametrize(("motion", "kept"), [(True, True), (False, False)])
def test_the_motion_model_keeps_up_with_a_runner(motion, kept):
    frames = [{1: person(left)} for left in np.cumsum(np.minimum(2 * np.arange(16), 16))]
    assert (identities(run(frames, motion=motion, patience=0)) == [1]) == kept


@pytest.mark.parametrize(("align", "given", "kept"), [(True, False, True), (False, False, False), (False, True, True)])
def test_boxes_move_with_the_camera(align, given, kept):
    tracker, results = Tracktor(PaintDetector(), 10, align=align, patience=0), []
    for before, pan in zip([0, 0, 0, 18], [0, 0, 18, 0], strict=True):
        warp = [[1, 0, before - pan], [0, 1, 0]] if given else None
        results.append(tracker.update(image=paint({1: person(100 - pan)}, pan), warp=warp))
    assert (identities(results) == [1]) == kept


def test_a_black_frame_loses_nobody_for_good():
    tracker, image = Tracktor(PaintDetector(), 10), paint({1: person(100)})
    assert identities([tracker.update(image=each) for each in (image, image, 0 * image, image)]) == [1]


def test_an_identity_is_not_revived_by_another_class():
    tracker, image = Tracktor(PaintDetector(), 10), paint({1: person(100)})
    tracker.update([person(100)], classes=[1], image=image)
    tracker.update([], image=paint({}))
    tracks = tracker.update([person(100)], classes=[3], image=image)
    assert (tracks.ids.tolist(), tracks.classes.tolist()) == ([2], [3])


def test_dead_tracks_do_not_pile_up():
    tracker = Tracktor(PaintDetector(), 1)
    for step in range(24):
        tracker.update(image=paint({1: person(200 * (step // 8 % 2))} if step % 8 < 2 else {}))
    assert tracker.counters.identities == 3 and len(tracker.tracks) == 0


def test_a_saved_state_goes_on_alike_while_the_camera_pans(tmp_path):
    images = [paint({1: person(150 - 15 * step)}, 18 * step) for step in range(5)]
    first, second = (Tracktor(PaintDetector(), 10) for _ in range(2))
    for image in images[:3]:
        first.update(image=image)
    first.save_state(tmp_path / "state"), second.load_state(tmp_path / "state")
    for image in images[3:]:
        np.testing.assert_array_equal(first.update(image=image).boxes, second.update(image=image).boxes)


@pytest.mark.parametrize("settings", [{"keep_score": 50}, {"patience": -1}, {"coast": np.nan}, {"similarity": "high"}])
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Tracktor(PaintDetector(), **settings)
