"""Scenes that a person would call easy, with the shipped weights."""

import numpy as np
import pytest

from relgraph import RelationTracker
from relgraph.boxes import iou
from relgraph.data.table import BoxTable
from tests.painted import paint, person

A = np.array([100.0, 100, 150, 230])
CAR = np.array([100.0, 400, 300, 490])
RIGHT, DOWN = np.array([1.0, 0, 1, 0]), np.array([0, 1.0, 0, 1])
SIZE = (1280, 720)
PLACES = np.array([[60, 20], [250, 260], [420, 90], [610, 330], [770, 40], [900, 210]])
PACES = np.array([[1.5, 0], [-1, 0.2], [0.5, -0.1], [1.2, 0.3], [-1.4, 0], [0.3, 0.2]])

noisy = pytest.mark.parametrize("jitter", [0, 1.5])


def fails(*arguments, reason):
    return pytest.param(*arguments, marks=pytest.mark.xfail(strict=True, reason=reason))


def six(frame):
    return A + np.tile(PLACES + frame * PACES, 2)


def track(frames, jitter=0, rate=25, size=SIZE):
    """Each frame is boxes, or a tuple of boxes, scores and perhaps classes."""
    tracker, rng, tables = RelationTracker(rate, size), np.random.default_rng(0), []
    for number, frame in enumerate(frames):
        boxes, *rest = frame if isinstance(frame, tuple) else (frame,)
        boxes = np.reshape(boxes, (-1, 4))
        if rest and jitter:
            rest[0] = rest[0] + rng.normal(0, 0.01, len(boxes))
        tables.append(tracker.update(boxes + rng.normal(0, jitter, boxes.shape), *rest).table(number))
    return BoxTable.concatenate(tables)


def identities(tracks):
    return len(set(tracks.ids))


@noisy
@pytest.mark.parametrize("first", [0, 4])
def test_a_flickering_label_keeps_the_identity_and_its_usual_class(jitter, first):
    tracks = track([([CAR + 4 * n * RIGHT], [0.9], [8 if n % 5 == first else 3]) for n in range(120)], jitter)
    assert identities(tracks) == 1 and len(tracks) >= 118
    assert set(tracks.classes[tracks.frames >= 2]) == {3}


@noisy
def test_a_rider_and_a_bicycle_stay_two(jitter):
    pair = np.array([[110.0, 100, 160, 230], [90, 160, 180, 250]])
    tracks = track([(pair + 4 * n * RIGHT, [0.9, 0.8], [1, 2]) for n in range(100)], jitter)
    assert set(zip(tracks.ids, tracks.classes, strict=True)) == {(1, 1), (2, 2)} and len(tracks) >= 196


@pytest.mark.parametrize("jitter", [0, fails(1.5, reason="the car is reported in 140 of its 145 frames")])
def test_scores_are_compared_within_a_class(jitter):
    people = [(six(n), [0.98] * 6, [1] * 6) for n in range(15)]
    both = [([*six(n), CAR + 3 * n * RIGHT + 200 * DOWN], [0.98] * 6 + [0.7], [1] * 6 + [3]) for n in range(15, 160)]
    assert (track(people + both, jitter).classes == 3).sum() >= 143


@noisy
def test_a_weak_newcomer_is_reported_within_a_second(jitter):
    frames = [
        ([*six(n), A + (500 + n) * RIGHT + 480 * DOWN][: 6 + (n >= 50)], ([0.93] * 6 + [0.4])[: 6 + (n >= 50)])
        for n in range(125)
    ]
    tracks = track(frames, jitter)
    assert set(range(75, 125)) <= set(tracks.frames[tracks.ids == 7]) and identities(tracks) == 7


@pytest.mark.parametrize("step", [(6, 3), (14, 7), (25, -4)])
def test_a_small_fast_ball_is_one_identity(step):
    tracks = track([[np.array([100.0, 300, 112, 312]) + np.tile(step, 2) * n] for n in range(30)], rate=30)
    assert identities(tracks) == 1 and (tracks.visibility != 0).sum() >= 28


def test_a_taller_person_who_enters_where_someone_left_is_someone_else():
    def swapped(rng):
        pace, taller = rng.uniform(2, 5), np.array([-6, -32, 6, 0])
        out = [[A + (pace * n - 120) * RIGHT] for n in range(40, 0, -1)]
        back = [[A + taller + (pace * n - 120) * RIGHT] for n in range(1, 40)]
        return identities(track([*out, *[[]] * 25, *back], rng.uniform(0, 1.5))) != 2

    assert sum(swapped(np.random.default_rng(seed)) for seed in range(20)) == 0


def test_two_people_with_frames_stay_two_while_one_is_hidden_for_a_second():
    tracker, seen = RelationTracker(10), set()
    for frame in range(40):
        people = {1: person(40 + 3 * frame), 2: person(70 + 3 * frame)}
        people = {1: people[1]} if 15 <= frame < 25 else people
        tracks = tracker.update(list(people.values()), image=paint(people))
        seen |= set(tracks.ids.tolist())
    assert seen == set(tracks.ids) == {1, 2}


@pytest.mark.parametrize("jitter", [0, fails(1.5, reason="it is reported throughout, but its overlap falls to 0.59")])
def test_a_person_wholly_hidden_for_a_second_is_bridged_by_their_company(jitter):
    party = [A + (60 * np.arange(3)[:, None] + 2.5 * n) * RIGHT for n in range(110)]
    tracks = track(
        [(boxes[::2], [0.95, 0.92]) if 60 <= n < 85 else (boxes, [0.95, 0.9, 0.92]) for n, boxes in enumerate(party)],
        jitter,
    )
    hidden = tracks[tracks.visibility == 0]
    assert identities(tracks) == 3 and hidden.frames.tolist() == list(range(60, 85))
    assert iou(hidden.boxes, np.array(party)[60:85, 1]).min() > 0.7


@pytest.mark.parametrize(
    ("offset", "jitter"),
    [
        (0, 0),
        (0, 1.5),
        ([3, -4, 4, 2], 0),
        fails([3, -4, 4, 2], 1.5, reason="after 56 frames the second track takes over"),
    ],
)
def test_a_lasting_second_box_gets_no_identity(offset, jitter):
    tracks = track([([*six(n), six(n)[2] + offset], [0.9] * 6 + [0.8]) for n in range(75)], jitter)
    assert identities(tracks) == 6 and len(tracks) >= 6 * 74


def test_rows_written_twice_change_no_identity():
    tracks = track([(np.repeat(six(n), 2, axis=0), [0.9] * 12) for n in range(75)])
    assert identities(tracks) == 6 and len(tracks) >= 6 * 74


@noisy
def test_false_boxes_of_one_frame_get_hardly_any_identity(jitter):
    places = np.tile(np.random.default_rng(1).uniform(0, (1000, 450), (160, 2)), 2)
    frames = [
        ([*six(n), A + places[n]], [0.9] * 6 + [0.8]) if n >= 10 and n % 5 == 0 else (six(n), [0.9] * 6)
        for n in range(160)
    ]
    assert 6 <= identities(track(frames, jitter)) <= 6 + 3


@noisy
@pytest.mark.parametrize("change", ["zoom", "jolt"])
def test_a_quick_zoom_or_a_jolt_loses_nobody(change, jitter):
    def filmed(frame):
        if change == "jolt":
            return six(frame) + 100 * (frame >= 30) * RIGHT
        middle = np.tile(SIZE, 2) / 2
        return (six(frame) - middle) / 2 * 2 ** np.clip((frame - 30) / 5, 0, 1) + middle

    tracks = track(map(filmed, range(60)), jitter)
    assert identities(tracks) == 6
    assert iou(tracks.boxes[tracks.frames == 59], filmed(59)).min() > 0.8


@noisy
def test_a_cut_ends_the_old_tracks(jitter):
    others = A * 1.4 + np.tile([[1000, 330], [-60, 380], [330, 400], [560, -100]], 2)
    tracks = track([*map(six, range(75)), *(others + n * RIGHT for n in range(75))], jitter)
    assert identities(tracks) == 10
    assert ((tracks.frames >= 75) & (tracks.ids <= 6)).sum() <= 6 * 3


@noisy
def test_a_second_without_any_box_changes_no_identity(jitter):
    tracks = track([[] if 60 <= n < 85 else six(n) for n in range(110)], jitter)
    assert identities(tracks) == 6 and (tracks.frames == 109).sum() == 6
