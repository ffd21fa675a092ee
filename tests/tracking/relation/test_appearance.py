"""``embeddings=``, with the shipped weights."""

import numpy as np
import pytest
import torch

from relgraph import InputError, RelationTracker
from relgraph.tracking.sort import SortTracker

A = np.array([100.0, 100, 150, 230])
RIGHT = np.array([1.0, 0, 1, 0])
ROW = A + 70 * np.arange(4)[:, None] * RIGHT


def identities_around_a_swap(embed):
    """Four stand in a row, all are hidden for a second, and the middle two come back in each other's place."""
    tracker, rng, results = RelationTracker(10), np.random.default_rng(0), []
    for frame in range(50):
        people = np.array([0, 1, 2, 3] if frame < 30 else [] if frame < 40 else [0, 2, 1, 3], int)
        boxes = ROW[: len(people)] + rng.normal(0, 1, (len(people), 4))
        tracks = tracker.update(boxes, embeddings=embed(people, rng))
        results.append(tracks.ids[~tracks.predicted][np.argsort(tracks.rows[~tracks.predicted])].tolist())
    return results[29], results[-1]


@pytest.mark.parametrize("width", [8, 512])
def test_telling_embeddings_undo_a_swap(width):
    looks = np.random.default_rng(1).normal(size=(4, width))
    ids = identities_around_a_swap(lambda people, rng: looks[people] + rng.normal(0, 0.2, (len(people), width)))
    assert ids == ([1, 2, 3, 4], [1, 3, 2, 4])


@pytest.mark.parametrize("spread", [0, 1], ids=["equal", "random"])
def test_useless_embeddings_leave_it_to_the_boxes(spread):
    ids = identities_around_a_swap(lambda people, rng: rng.normal(1 - spread, spread, (len(people), 64)))
    assert ids == ([1, 2, 3, 4], [1, 2, 3, 4])


def test_their_length_and_type_do_not_matter():
    looks, first, second = np.random.default_rng(0).normal(size=(8, 4, 16)), RelationTracker(), RelationTracker()
    for frame, own in enumerate(looks):
        boxes = ROW + frame * RIGHT
        expected = first.update(boxes, embeddings=own)
        tracks = second.update(boxes, embeddings=torch.tensor(100 * own, requires_grad=True))
        np.testing.assert_allclose(tracks.boxes, expected.boxes, atol=1e-3)


def test_they_may_come_and_go_and_a_dropped_box_takes_its_own_along():
    tracker, looks = RelationTracker(), np.eye(5)
    for frame in range(12):
        boxes = np.vstack([[np.nan] * 4, ROW + frame * RIGHT])
        tracks = tracker.update(boxes, embeddings=looks if frame % 3 else None)
    assert (tracks.ids.tolist(), tracks.rows.tolist()) == ([1, 2, 3, 4], [1, 2, 3, 4])
    np.testing.assert_allclose(tracker.memory.appearance.embedding, looks[1:], atol=1e-6)


def test_a_saved_state_keeps_them(tmp_path):
    looks, first, second = np.random.default_rng(0).normal(size=(8, 4, 16)), RelationTracker(), RelationTracker()
    for own in looks:
        first.update(ROW, embeddings=own)
    first.save_state(tmp_path / "state")
    second.load_state(tmp_path / "state")
    np.testing.assert_equal(vars(second.memory.appearance), vars(first.memory.appearance))


@pytest.mark.parametrize("kind", [RelationTracker, SortTracker])
@pytest.mark.parametrize("embeddings", [np.ones((3, 8)), np.ones(4), [["a"]] * 4])
def test_embeddings_that_are_not_a_row_for_each_box_are_refused(kind, embeddings):
    with pytest.raises(InputError, match="embeddings"):
        kind().update(ROW, embeddings=embeddings)
