from dataclasses import replace

import numpy as np
import pytest

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.tracking.relation import RelationTracker
from relgraph.tracking.run import follow, track_sequence
from relgraph.tracking.sort import SortTracker

A = [100, 100, 150, 230]


def standing(frames, stop):
    return Sequence("a", 10, range(1, stop), detections=BoxTable.of(frames, [A] * len(frames), scores=0.9))


@pytest.mark.parametrize("kind", [SortTracker, RelationTracker])
def test_skipping_empty_frames_changes_nothing(kind):
    sequence = standing([*range(20, 35), *range(38, 45), *range(150, 160)], 260)
    plain, skipping = kind(10), kind(10)
    frames = zip(sequence.frames, sequence.detections.by_frame(sequence.frames), strict=True)
    expected = BoxTable.concatenate(plain.update(rows.boxes, rows.scores).table(number) for number, rows in frames)
    np.testing.assert_equal(vars(track_sequence(skipping, sequence)), vars(expected))
    assert vars(skipping.counters) == pytest.approx(vars(plain.counters))


def test_the_frames_own_times_reach_the_tracker():
    times = np.append(np.arange(10) / 10, 60 + np.arange(10) / 10)
    tracks = track_sequence(SortTracker(10), replace(standing(range(1, 21), 21), times=times))
    assert tracks.ids.tolist() == [1] * 10 + [2] * 10


def test_a_long_empty_stretch_costs_no_updates():
    steps = list(follow(SortTracker(10), standing([1, 9_000_000], 10_000_000)))
    assert len(steps) < 60
    assert [tracks.ids.tolist() for _, _, tracks in steps if len(tracks)] == [[1], [2]]


def test_a_callable_feeds_a_box_tracker_from_all_of_the_footage():
    sequence = replace(standing([], 2), footage=[np.full((4, 4, 3), shift, np.uint8) for shift in range(3)])
    tracks = track_sequence(SortTracker(10), sequence, lambda image: ([np.add(A, int(image[0, 0, 0]))], [0.9], [7]))
    assert (tracks.frames.tolist(), set(tracks.ids), set(tracks.classes)) == ([1, 2, 3], {1}, {7})
    with pytest.raises(InputError, match="must return a tuple"):
        track_sequence(SortTracker(10), sequence, lambda image: np.array([A, A]))
