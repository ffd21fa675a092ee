import numpy as np
import pytest

from relgraph.errors import InputError
from relgraph.tracking.frame_to_frame import GreedyTracker, HungarianTracker
from relgraph.tracking.sort import SortTracker

classic = pytest.mark.parametrize("kind", [GreedyTracker, HungarianTracker, SortTracker])


def at(*lefts):
    return [[left, 100, left + 50, 230] for left in lefts]


@pytest.mark.parametrize(("kind", "expected"), [(GreedyTracker, {2: 0, 3: 1}), (HungarianTracker, {1: 0, 2: 1})])
def test_global_matching_gives_up_the_nearest_pair_for_a_better_whole(kind, expected):
    tracker = kind()
    tracker.update(at(100, 130))
    tracks = tracker.update(at(116, 146))
    assert dict(zip(tracks.ids, tracks.rows, strict=True)) == expected


@pytest.mark.parametrize(("kind", "rows"), [(SortTracker, [0, 1]), (HungarianTracker, [1, 0])])
def test_only_a_motion_model_follows_people_who_cross_unseen(kind, rows):
    tracker = kind()
    for frame in range(40):
        tracks = tracker.update([] if 25 < frame < 35 else at(100 + 4 * frame, 340 - 4 * frame))
    assert (tracks.ids.tolist(), tracks.rows.tolist()) == ([1, 2], rows)


@classic
def test_a_middling_box_continues_a_track_but_starts_none_and_a_weak_one_does_neither(kind):
    tracker = kind(min_confidence=0.3, start_confidence=0.7)
    assert tracker.update(at(100, 300, 500), [1, 0.9, 0.5]).rows.tolist() == [0, 1]
    tracks = tracker.update(at(100, 300, 500), [0.2, 0.5, 0.5])
    assert (tracks.ids.tolist(), tracks.scores.tolist()) == ([2], [0.5])


@classic
@pytest.mark.parametrize(("patience", "missed", "identity"), [(0, 0, 1), (0, 1, 2), (0.5, 5, 1), (0.5, 6, 2)])
def test_patience_is_in_seconds(kind, patience, missed, identity):
    tracker = kind(10, patience=patience)
    for boxes in [at(100), *[[]] * missed]:
        tracker.update(boxes)
    assert tracker.update(at(100)).ids.tolist() == [identity]


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (SortTracker, "min_overlap", 30),
        (SortTracker, "patience", -1),
        (SortTracker, "min_confidence", "high"),
        (GreedyTracker, "tolerance", 0),
        (HungarianTracker, "speed", np.nan),
    ],
)
def test_a_bad_setting_is_named(kind, name, value):
    with pytest.raises(InputError, match=name):
        kind(**{name: value})
