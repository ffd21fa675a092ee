"""What every tracker promises. To put one under the contract, add it to TRACKERS, or if it needs images to SEEING."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from relgraph.boxes import iou
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.detection.faster_rcnn import Features
from relgraph.errors import InputError
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.detections import Detections
from relgraph.tracking.flow import FlowTracker
from relgraph.tracking.frame_features import FrameFeatures
from relgraph.tracking.frame_to_frame import GreedyTracker, HungarianTracker
from relgraph.tracking.paper import PaperRelTracktor, untrained_model
from relgraph.tracking.relation import RelationTracker
from relgraph.tracking.reltracktor import RelTracktor
from relgraph.tracking.run import track_sequence
from relgraph.tracking.sort import SortTracker
from relgraph.tracking.tracktor import Tracktor
from tests.painted import PaintDetector

TRACKERS = [GreedyTracker, HungarianTracker, SortTracker, FlowTracker, RelationTracker]


class Agreeing(PaintDetector):
    """Its head sees an object wherever the frame's features say that there is one."""

    def propose(self, features):
        return features.proposals


def seeing(kind):
    """A tracker that needs images, which is shown a plain frame with an object in each of the given boxes."""

    class Seeing(kind):
        def __init__(self, frame_rate=30, image_size=None):
            torch.manual_seed(0)
            detector = Agreeing()
            settings = {"model": untrained_model(detector, channels=8)} if kind is PaperRelTracktor else {}
            super().__init__(detector, frame_rate, image_size, **settings)
            self.needs_images = False  # to `track_sequence`, which then passes none

        def update(self, boxes=None, *arguments, image=None, **keywords):
            found = Detections.of([] if boxes is None else boxes)
            features = Features({}, (20_000, 20_000), (1, 1), (1, 1), found.boxes[found.usable()])
            view = FrameFeatures(features, np.eye(2, 3), np.zeros((8, 8, 3), np.uint8), self.detector.fingerprint)
            self.needs_images = True
            try:
                return super().update(boxes, *arguments, image=None if boxes is None else view, **keywords)
            finally:
                self.needs_images = False

    Seeing.__name__ = Seeing.__qualname__ = f"Seeing{kind.__name__}"
    globals()[Seeing.__name__] = Seeing  # for pickle
    return Seeing


SEEING = [seeing(kind) for kind in (Tracktor, PaperRelTracktor, RelTracktor)]

every = pytest.mark.parametrize("kind", TRACKERS + SEEING)
online = pytest.mark.parametrize("kind", [kind for kind in TRACKERS + SEEING if issubclass(kind, OnlineTracker)])
boxes_only = pytest.mark.parametrize("kind", TRACKERS)
# The others have a head for one class. It scores the boxes anew, and follows an object that was given none.

A = np.array([100.0, 100, 150, 230])
RIGHT = np.array([1.0, 0, 1, 0])


def standing(frames, box=A, score=0.9, label=-1):
    return BoxTable.of(list(frames), [box] * len(frames), scores=score, classes=label)


def together(*tables):
    return BoxTable.concatenate(tables)


def crowd(seed, length=40, people=8):
    """People of two classes who come, go and cross, seen with jitter, misses and clutter. The rows are shuffled."""
    random, parts = np.random.default_rng(seed), []
    for person in range(people):
        frames = np.arange(random.integers(1, length // 3), random.integers(2 * length // 3, length + 1))
        frames = frames[random.random(len(frames)) < 0.9]
        shift = random.uniform(0, (600, 200)) + frames[:, None] * random.normal(0, (2, 0.5))
        boxes = A + np.tile(shift, 2) + random.normal(0, 1.5, (len(frames), 4))
        parts.append(BoxTable.of(frames, boxes, -1, random.uniform(0.7, 1, len(frames)), person % 2))
    boxes = A + np.tile(random.uniform(0, (600, 200), (length, 2)), 2)
    clutter = BoxTable.of(random.integers(1, length, length), boxes, -1, random.uniform(0.05, 0.7, length), 0)
    table = together(*parts, clutter)
    return table[random.permutation(len(table))]


def track(kind, detections, frame_rate=30, image_size=None):
    tracker = kind(frame_rate, image_size)
    frames = range(1, detections.frames.max(initial=3) + 1)
    return track_sequence(tracker, Sequence("scene", frame_rate, frames, detections=detections))


def feed(tracker, detections, frames):
    return [tracker.update(frame.boxes, frame.scores, frame.classes) for frame in detections.by_frame(frames)]


def assert_same(first, second):
    for name, column in vars(first).items():
        np.testing.assert_array_equal(column, getattr(second, name), err_msg=name)


@every
def test_no_detections_give_no_tracks(kind):
    assert_same(track(kind, BoxTable.of([], [])), BoxTable.of([], []))


@every
def test_frames_without_rows_still_pass(kind):
    tracks = track(kind, standing([*range(1, 6), *range(500, 506)]))
    assert set(tracks.ids[tracks.frames < 500]) == {1}
    assert set(tracks.ids[tracks.frames >= 500]) == {2}


@every
def test_a_short_gap_keeps_the_identity_and_its_boxes_are_marked(kind):
    tracks = track(kind, standing([*range(1, 16), *range(19, 30)]))
    assert set(tracks.ids) == {1}
    assert {15, 29} <= set(tracks.frames)
    np.testing.assert_array_equal(tracks.visibility == 0, np.isin(tracks.frames, (16, 17, 18)))


@every
@pytest.mark.parametrize("rate", [10, 29.97, 30])
def test_a_walk_with_a_gap_of_eight_tenths_of_a_second_is_one_identity(kind, rate):
    frames = np.arange(1, int(4 * rate))
    frames = frames[(frames / rate <= 2) | (frames / rate > 2.8)]
    tracks = track(kind, BoxTable.of(frames, A + 100 * frames[:, None] / rate * RIGHT, scores=0.9), rate)
    assert set(tracks.ids) == {1}
    assert {int(2 * rate), frames[-1]} <= set(tracks.frames)


@every
@pytest.mark.parametrize(
    ("box", "score"),
    [([110, 100, 160, 100], 0.9), ([110, np.nan, 160, 230], 0.9), ([110, 100, np.inf, 230], 0.9), (A + 9, np.nan)],
)
def test_a_bad_box_changes_nothing(kind, box, score):
    good = standing(range(1, 16))
    assert_same(track(kind, together(good, standing([1, 7, 8], box, score))), track(kind, good))


@every
def test_resolution_does_not_matter(kind):
    scene = crowd(0)
    small = track(kind, scene, image_size=(854, 480))
    large = track(kind, replace(scene, boxes=4.5 * scene.boxes), image_size=(3843, 2160))
    np.testing.assert_array_equal(large.ids, small.ids)
    np.testing.assert_allclose(large.boxes, 4.5 * small.boxes, atol=0.01)


@every
@pytest.mark.parametrize(("box", "hint"), [([100, 100, 50, 130], "width, height"), ([0.1, 0.1, 0.15, 0.23], "0-1")])
def test_another_box_format_is_named(kind, box, hint):
    with pytest.raises(InputError, match=hint):
        track(kind, standing(range(1, 6), box))


@every
@pytest.mark.parametrize(
    "scores", [(-0.3, -0.2), (-900, -899.9), (3.5, 4.5), (85, 95), (0, 1), (0, 0), (1, 1), (-1, -1)], ids=str
)
def test_scores_on_any_scale_give_tracks(kind, scores):
    frames = range(1, 31)
    tracks = track(kind, together(standing(frames, A, scores[0]), standing(frames, A + 300 * RIGHT, scores[1])))
    assert set(tracks.ids) == set(tracks.ids[tracks.frames == 30]) == {1, 2}
    assert ((tracks.scores >= 0) & (tracks.scores <= 1)).all()


@every
@pytest.mark.parametrize("stray", [85, 3, -7])
@pytest.mark.parametrize("frame", [1, 12])
def test_one_stray_score_does_not_set_the_scale(kind, stray, frame):
    scene = together(*(standing(range(1, 31), A + 200 * place * RIGHT, 0.8 + place / 50) for place in range(4)))
    scene.scores[frame - 1] = stray
    tracks = track(kind, scene)
    assert len(set(tracks.ids)) == 4 and len(tracks) >= 118


@boxes_only
@pytest.mark.parametrize("scores", [(0.01, 0.01), (0.04, 0.12)])
def test_boxes_under_the_floor_are_ignored_counted_and_named(kind, scores, caplog):
    scene = together(standing(range(1, 31), A, scores[0]), standing(range(1, 31), A + 300 * RIGHT, scores[1]))
    tracker = kind()
    assert not len(track(lambda *_: tracker, scene))
    assert tracker.counters.ignored == 60
    assert caplog.text.count("min_score=0.15") == 1
    assert len(track(partial(kind, min_score=0), scene)) >= 25


@boxes_only
@pytest.mark.parametrize("stride", [6, 10, 25])
def test_a_detector_that_skips_frames_keeps_identities(kind, stride):
    frames = np.arange(1, 200, stride)
    walks = [BoxTable.of(frames, A + (start + 0.4 * frames[:, None]) * RIGHT, scores=0.9) for start in (0, 300)]
    tracks = track(kind, together(*walks))
    assert set(tracks.ids) == set(tracks.ids[tracks.frames == frames[-1]]) == {1, 2}


@every
def test_a_box_past_the_border_is_not_clipped(kind):
    box = np.array([-15.0, 380, 35, 510])
    tracks = track(kind, standing(range(1, 21), box), image_size=(640, 480))
    np.testing.assert_allclose(tracks.boxes[-1], box, atol=4)


@boxes_only
def test_an_identity_never_changes_class(kind):
    tracks = track(kind, together(standing(range(1, 16), label=0), standing(range(16, 31), label=7)))
    assert set(zip(tracks.ids, tracks.classes, strict=True)) == {(1, 0), (2, 7)}


@every
@pytest.mark.parametrize("source", [(0, None), (-30, None), (np.nan, None), (np.inf, None), (30, (640, 0))], ids=str)
def test_an_impossible_source_is_refused(kind, source):
    with pytest.raises(InputError):
        kind(*source)


@boxes_only
@pytest.mark.parametrize("seed", range(5))
def test_invariants_in_a_random_crowd(kind, seed):
    scene = crowd(seed)
    for column in vars(scene).values():
        column.flags.writeable = False
    tracks = track(kind, scene)
    assert len(tracks) > len(scene) / 2
    assert np.isfinite(tracks.boxes).all() and (tracks.boxes[:, 2:] > tracks.boxes[:, :2]).all()
    assert ((tracks.scores >= 0) & (tracks.scores <= 1)).all()
    assert len(set(zip(tracks.frames, tracks.ids, strict=True))) == len(tracks)
    assert list(dict.fromkeys(tracks.ids)) == list(range(1, tracks.ids.max() + 1))
    seen = tracks[tracks.visibility != 0]
    on_a_box = (iou(seen.boxes[:, None], scene.boxes) > 0.3) & (seen.frames[:, None] == scene.frames)
    of_its_class = (on_a_box & (seen.classes[:, None] == scene.classes)).any(axis=1)
    if kind is RelationTracker:  # it may take another class for a flickering label
        assert on_a_box.any(axis=1).all() and of_its_class.mean() > 0.99
    else:
        assert of_its_class.all() and len(set(zip(tracks.ids, tracks.classes, strict=True))) == tracks.ids.max()
    assert_same(track(kind, scene), tracks)


@boxes_only
def test_the_order_of_rows_does_not_matter(kind):
    def left_to_right(tracks):
        return tracks[np.lexsort((tracks.boxes[:, 0], tracks.frames))]

    scene = crowd(1)
    forward, backward = left_to_right(track(kind, scene)), left_to_right(track(kind, scene[::-1]))
    np.testing.assert_allclose(forward.boxes, backward.boxes, atol=0.01)
    assert len(set(zip(forward.ids, backward.ids, strict=True))) == forward.ids.max() == backward.ids.max()


@online
@pytest.mark.parametrize("nothing", [[], np.array([]), np.zeros((0, 4)), torch.zeros(0, 4)])
def test_an_empty_frame_has_the_usual_shapes_and_types(kind, nothing):
    tracker = kind()
    first = tracker.update(nothing)
    usual = feed(tracker, standing(range(10)), range(10))[-1]
    later = tracker.update(nothing, [], [])
    assert len(first) == 0 and len(usual) == 1 and later.predicted.all()
    for name, column in vars(usual).items():
        for other in (getattr(first, name), getattr(later, name)):
            assert (other.dtype, other.shape[1:]) == (column.dtype, column.shape[1:])


@online
def test_lists_tensors_and_absent_scores_give_the_same_tracks(kind):
    results = []
    for boxes in ([A.tolist()], A[None].astype(np.int32), torch.tensor(A[None], requires_grad=True)):
        tracker = kind()
        results.append([tracker.update(boxes) for _ in range(10)][-1])
        assert results[-1].ids.tolist() == [1]
        assert_same(results[-1], results[0])


@online
def test_tracks_name_their_rows_and_bad_boxes_are_counted(kind):
    boxes = np.array([[0, 0, 0, 0], A, A + 200 * RIGHT, A + 400 * RIGHT])
    scores = np.array([0.9, 0.9, 0.02, 0.9])
    boxes.flags.writeable = scores.flags.writeable = False
    tracker = kind()
    tracks = [tracker.update(boxes, scores) for _ in range(15)][-1]
    assert {1, 3} <= set(tracks.rows)
    assert (iou(tracks.boxes, boxes[tracks.rows]) > 0.8).all()
    assert tracker.counters.dropped == 15


@online
def test_a_row_serves_one_track_and_a_predicted_box_has_none(kind):
    for tracks in feed(kind(), crowd(2), range(1, 41)):
        given = tracks.rows != -1
        np.testing.assert_array_equal(~given & (tracks.predicted | (kind in TRACKERS)), tracks.predicted)
        assert len(set(tracks.rows[given])) == given.sum()


@online
def test_a_result_is_the_callers_own(kind):
    scene, tracker = crowd(2), kind()
    for frame, expected in enumerate(feed(kind(), scene, range(20))):
        (tracks,) = feed(tracker, scene, [frame])
        assert_same(tracks, expected)
        for column in vars(tracks).values():
            column[...] = 0


@online
def test_a_reset_starts_afresh_and_leaves_other_trackers_alone(kind):
    scene, steady, restarted = crowd(3), kind(), kind()
    expected = feed(kind(), scene, range(30))
    feed(steady, scene, range(15))
    feed(restarted, replace(scene, scores=100 * scene.scores), range(15))
    restarted.reset()
    assert_same(feed(restarted, scene, range(30))[-1], expected[-1])
    assert_same(feed(steady, scene, range(15, 30))[-1], expected[-1])


@online
def test_memory_stays_flat_as_people_come_and_go(kind):
    tracker, sizes = kind(frame_rate=2), []
    row = A + 200 * np.arange(20)[:, None] * RIGHT
    for frame in range(400):
        visit = frame // 10 % 10  # each has its own shape, or it would be the same people under a jolted camera
        tracker.update(row + 900 * visit * (1 - RIGHT) + [0, 0, 0, 400 * (visit % 2)])
        if frame % 200 == 199:
            sizes.append(len(pickle.dumps(tracker)))
    assert tracker.counters.identities > 400
    assert sizes[1] <= sizes[0] + 100


@online
def test_timestamps_say_how_much_time_has_passed(kind):
    tracker = kind()
    before = [tracker.update([A], timestamp=frame / 30) for frame in range(10)][-1]
    after = [tracker.update([A], timestamp=3600 + frame / 30) for frame in range(10)][-1]
    assert (before.ids.tolist(), after.ids.tolist()) == ([1], [2])
    with pytest.raises(InputError, match="increase"):
        tracker.update([A], timestamp=5)


@online
def test_a_warp_carries_tracks_along_with_the_camera(kind):
    tracker = kind()
    feed(tracker, standing(range(15)), range(15))
    tracks = tracker.update([1.5 * A + 300 * RIGHT], [0.9], warp=[[1.5, 0, 300], [0, 1.5, 0]])
    assert (tracks.ids.tolist(), tracks.rows.tolist()) == ([1], [0])


@online
@pytest.mark.parametrize(
    "arguments", [(), ([[1, 2, 3]],), ([A], [0.9, 0.8]), ([A], [1], [0.9]), ([["a", "b", "c", "d"]],)]
)
def test_a_refused_frame_leaves_the_tracker_as_it_was(kind, arguments):
    scene, tracker = crowd(4), kind()
    feed(tracker, scene, range(15))
    with pytest.raises(InputError):
        tracker.update(*arguments)
    assert_same(feed(tracker, scene, [15])[0], feed(kind(), scene, range(16))[-1])


@online
@pytest.mark.parametrize("pause", [0, 20])
def test_a_saved_state_goes_on_exactly(kind, pause, tmp_path):
    scene, original, resumed = crowd(4), kind(), kind()
    feed(original, scene, range(pause))
    original.save_state(tmp_path / "state")
    resumed.load_state(tmp_path / "state")
    rest = range(pause, 41)
    for tracks, expected in zip(feed(resumed, scene, rest), feed(original, scene, rest), strict=True):
        assert_same(tracks, expected)
    assert resumed.counters == original.counters


@online
def test_another_trackers_state_is_refused(kind, tmp_path):
    (GreedyTracker if kind is SortTracker else SortTracker)().save_state(tmp_path / "state")
    with pytest.raises(InputError, match="not a"):
        kind().load_state(tmp_path / "state")
