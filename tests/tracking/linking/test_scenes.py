"""What the shipped linker makes of plain scenes, and of odd input."""

from dataclasses import replace

import numpy as np
import pytest

from relgraph import InputError, link_tracks
from relgraph.boxes import iou
from relgraph.data.crowd import simulate_crowd
from relgraph.data.table import BoxTable
from relgraph.evaluation.tracking import evaluate
from relgraph.tracking.linking import recording
from relgraph.tracking.run import track_sequence
from relgraph.tracking.sort import SortTracker
from relgraph.training.corpus import with_simulated_detections

RATE = 25
jittered = pytest.mark.parametrize("jitter", [0, 1.5])


def walk(frames, start, pace, identity, jitter=0, size=(50, 130), **columns):
    frames = np.array(frames)
    corners = np.add(start, np.multiply.outer(frames, pace))
    noise = np.random.default_rng(identity).normal(0, jitter, (len(frames), 4))
    return BoxTable.of(frames, np.hstack([corners, corners + size]) + noise, identity, **{"scores": 0.9} | columns)


def scene(*tracks):
    return BoxTable.concatenate(tracks)


def bystanders(frames=range(1, 201), jitter=0):
    return scene(walk(frames, (20, 20), (0.3, 0), 90, jitter), walk(frames, (1200, 600), (-0.5, 0), 91, jitter))


def following(linked, path):
    """The identity of the linked box that lies on each of a path's, or 0."""
    overlaps = iou(path.boxes[:, None], linked.boxes) * (path.frames[:, None] == linked.frames)
    return np.where(overlaps.max(1) > 0.6, linked.ids[overlaps.argmax(1)], 0)


def is_one(identities):
    return identities.min() == identities.max() > 0


@jittered
def test_a_broken_track_is_joined_and_its_gap_filled_with_predicted_boxes(jitter):
    parts = walk(range(1, 81), (200, 300), (3, 0), 1, jitter), walk(range(111, 201), (200, 300), (3, 0), 2, jitter)
    linked = link_tracks(scene(*parts, bystanders(jitter=jitter)), RATE)
    assert is_one(following(linked, walk(range(1, 201), (200, 300), (3, 0), 1)))
    assert linked.frames[linked.visibility == 0].tolist() == list(range(81, 111))
    assert len(linked) == 600 and set(linked.ids) == {1, 2, 3}


@jittered
def test_two_who_swapped_identities_as_they_crossed_get_their_own_back(jitter):
    paths = walk(range(1, 201), (200, 300), (3, 0), 1, jitter), walk(range(1, 201), (800, 305), (-3, 0), 2, jitter)
    swapped = scene(*(replace(path, ids=np.where(path.frames > 100, 3 - path.ids, path.ids)) for path in paths))
    linked = link_tracks(scene(swapped, bystanders(jitter=jitter)), RATE)
    assert all(is_one(following(linked, path[abs(path.frames - 100) > 5])) for path in paths)


@jittered
@pytest.mark.parametrize(("rate", "size"), [(25, (50, 130)), (25, (160, 70)), (25, (14, 14)), (2, (50, 130))])
def test_right_tracks_stay_right(rate, size, jitter):
    frames, pace, jitter = range(1, 8 * rate), 60 / rate, jitter * min(size) / 50
    paths = [
        walk(frames, (200, 300), (pace, 0), 1, jitter, size),
        walk(frames, (700, 330), (-pace, 0), 2, jitter, size),
        walk(frames, (100, 550), (0, 0), 3, jitter, size),
        walk(frames[2 * rate : 6 * rate], (900, 50), (pace / 2, 0), 4, jitter, size),
    ]
    linked = link_tracks(scene(*paths), rate)
    assert all(is_one(following(linked, path)) for path in paths) and len(set(linked.ids)) == 4
    assert len(linked) <= 1.02 * len(scene(*paths))


def test_a_weak_stub_is_dropped_and_jitter_is_smoothed():
    true = walk(range(1, 201), (200, 300), (3, 0), 1)
    noisy, stub = walk(range(1, 201), (200, 300), (3, 0), 1, 3), walk(range(50, 52), (700, 100), (0, 0), 2, scores=0.3)
    linked = link_tracks(scene(noisy, stub, bystanders(jitter=3)), RATE)
    own = linked[linked.ids == following(linked, true)[0]]
    assert len(set(linked.ids)) == 3
    assert np.abs(own.boxes - true.boxes).mean() < 0.7 * np.abs(noisy.boxes - true.boxes).mean()


LURED = pytest.mark.xfail(strict=True, reason="a perfect fit to the straight path outweighs the companions")


@pytest.mark.parametrize("stranger", [False, pytest.param(True, marks=LURED)])
def test_a_companion_shows_where_the_hidden_went(stranger):
    """The party turns back while one of it is hidden. A stranger may appear just where going on would have led."""
    frames = np.arange(1, 201)
    route = 4.0 * np.minimum(frames, 180 - frames)[:, None] * [1, 0, 1, 0]
    members = (walk(frames, (300 + 60 * place, 300), (0, 0), place + 1, 1) for place in range(3))
    left, hidden, right = (replace(each, boxes=each.boxes + route) for each in members)
    returned = replace(hidden, ids=hidden.ids + 10)[frames > 130]
    tracks = scene(
        left, hidden[frames < 85], returned, right, walk(range(131, 201), (360, 300), (4, 0), 7, 1)[: 70 * stranger]
    )
    tracks = scene(
        tracks, bystanders(jitter=1), walk(frames, (600, 30), (0, 0), 8, 1), walk(frames, (90, 560), (0, 0), 9, 1)
    )
    seen = hidden[(frames < 85) | (frames > 130)]
    assert is_one(following(link_tracks(tracks, RATE), seen))


def test_two_tracks_that_take_turns_at_one_box_do_not_blink():
    first, second = (walk(range(1, 201), (300 + 4 * n, 300), (0, 0), n + 1, 1) for n in range(2))
    turns = (each[(abs(each.frames - 100) > 50) | (each.frames % 2 == n)] for n, each in enumerate((first, second)))
    linked = link_tracks(scene(*turns, bystanders(jitter=1)), RATE)
    assert not any(2 in np.diff(linked.frames[linked.ids == identity]) for identity in set(linked.ids))


def test_pieces_of_two_classes_are_never_joined():
    car, bus = (
        walk(range(1, 81), (200, 300), (3, 0), 1, classes=2),
        walk(range(84, 201), (200, 300), (3, 0), 2, classes=5),
    )
    linked = link_tracks(scene(car, bus), RATE)
    assert set(zip(linked.ids.tolist(), linked.classes.tolist(), strict=True)) == {(1, 2), (2, 5)}


def test_an_identity_that_is_used_again_in_another_class_is_two_tracks_but_a_slip_of_the_label_is_not():
    person = walk(range(1, 61), (200, 300), (3, 0), 1, classes=np.where(np.arange(60) % 7, 0, 5))
    linked = link_tracks(scene(person, walk(range(400, 440), (900, 100), (0, 0), 1, size=(200, 90), classes=2)), RATE)
    assert set(zip(linked.ids.tolist(), linked.classes.tolist(), strict=True)) == {(1, 0), (2, 2)}


def test_a_track_of_nothing_but_predicted_boxes_is_taken_as_seen():
    linked = link_tracks(scene(bystanders(), walk(range(1, 201), (200, 300), (3, 0), 1, visibility=0)), RATE)
    assert len(linked) == 600


def test_losing_most_boxes_is_said(caplog):
    assert not len(link_tracks(bystanders(), RATE, report_threshold=1e9)) and "kept only 0 of 400" in caplog.text


def test_tracks_on_every_fifth_frame_are_filled_in():
    linked = link_tracks(bystanders(range(1, 202, 5)), RATE)
    assert len(linked) == 2 * 201 and set(linked.frames[linked.visibility != 0]) == set(range(1, 202, 5))


@pytest.fixture(scope="module")
def crowd():
    sequence = with_simulated_detections(simulate_crowd(4, 400).sequence)
    return sequence, track_sequence(SortTracker(sequence.frame_rate), replace(sequence, footage=None))


def test_sorts_tracks_of_a_crowd_gain(crowd):
    sequence, tracks = crowd
    before, after = (
        evaluate([sequence], {sequence.name: each})["COMBINED"]
        for each in (tracks, link_tracks(tracks, sequence.frame_rate))
    )
    assert after["HOTA"] > before["HOTA"] + 5 and after["IDSW"] < before["IDSW"] / 2


def test_neither_the_order_of_rows_nor_the_resolution_matters(crowd):
    sequence, tracks = crowd
    first = link_tracks(tracks, sequence.frame_rate)
    other = replace(tracks, boxes=4 * tracks.boxes)[np.random.default_rng(0).permutation(len(tracks))]
    second = link_tracks(other, sequence.frame_rate)
    assert second.ids.tolist() == first.ids.tolist()
    np.testing.assert_allclose(second.boxes / 4, first.boxes, atol=0.05)
    assert len(set(zip(first.frames, first.ids, strict=True))) == len(first)
    assert (np.diff(first.frames) >= 0).all() and list(dict.fromkeys(first.ids)) == list(range(1, first.ids.max() + 1))


def test_links_reach_across_the_stretches_of_a_long_recording(monkeypatch):
    monkeypatch.setattr(recording, "STRETCH", 1)
    paths = [walk(range(1, 1001), (100, 200 * row), (2 + row, 0), row + 1, 1) for row in range(3)]
    broken = (
        replace(path, ids=path.ids + 3 * (path.frames // 50))[(path.frames + path.ids) % 50 > 7] for path in paths
    )
    linked = link_tracks(scene(*broken), 10)
    assert all(is_one(following(linked, path[10:-10])) for path in paths) and len(set(linked.ids)) == 3


def test_embeddings_decide_what_motion_cannot():
    """Two people vanish side by side, and come back in each other's places."""
    rng, early, late = np.random.default_rng(0), range(1, 81), range(131, 201)
    parts = [
        walk(frames, (left, 300), (1, 0), 1 + index, 1)
        for index, (frames, left) in enumerate([(early, 300), (early, 335), (late, 335), (late, 300)])
    ]
    others = [walk(range(1, 201), (500 + 30 * n, 30), (n % 3 - 1, 0), 10 + n, 1) for n in range(8)]
    tracks = scene(*parts, *others)
    people = np.where(tracks.ids < 10, tracks.ids % 2, tracks.ids)
    looks = rng.normal(size=(20, 32))[people] + rng.normal(0, 0.3, (len(tracks), 32))
    assert is_one(following(link_tracks(tracks, RATE, looks), scene(parts[0], parts[2])))
    assert is_one(following(link_tracks(tracks, RATE), scene(parts[0], parts[3])))


@pytest.mark.parametrize("frames", [0, 1, 2, 100])
def test_the_smallest_inputs(frames):
    linked = link_tracks(walk(range(frames), (200, 300), (3, 0), 0), RATE)
    assert linked.frames.tolist() == list(range(frames)) and set(linked.ids) <= {1}


def test_frames_far_apart_cost_nothing_and_keep_their_identity():
    linked = link_tracks(walk([*range(50), *range(9_000_000, 9_000_050)], (200, 300), (0, 0), 5), RATE)
    assert set(linked.ids) == {1} and 100 <= len(linked) <= 150


@pytest.mark.parametrize(
    ("tracks", "arguments", "message"),
    [
        (scene(bystanders(), bystanders()), {}, "id 90 appears twice in frame 1"),
        (replace(bystanders(), ids=np.full(400, -1)), {}, "no identities"),
        (replace(bystanders(), boxes=bystanders().boxes / 2000), {}, "lie in 0-1"),
        (bystanders(), {"embeddings": np.ones((3, 8))}, "a row for each of the 400"),
        (bystanders(), {"embeddings": np.ones((2, 8)), "embedded_rows": [5, 400]}, "row numbers below 400"),
        (bystanders(), {"embeddings": [None, [1.0, 2.0]]}, "array of numbers"),
        ("tracks.txt", {}, "must be a BoxTable"),
        (bystanders(), {"link_threshold": np.nan}, "link_threshold"),
        (bystanders(), {"model": "default"}, "no such checkpoint"),
    ],
)
def test_bad_input_is_named(tracks, arguments, message):
    with pytest.raises(InputError, match=message):
        link_tracks(tracks, RATE, **arguments)
