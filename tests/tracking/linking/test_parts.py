"""The parts of linking against brute force and plain loops."""

from itertools import pairwise, product

import numpy as np
import pytest

from relgraph.boxes import area, intersection, iou
from relgraph.data.table import BoxTable
from relgraph.motion.kalman import KalmanFilter, decode
from relgraph.tracking.linking import joining
from relgraph.tracking.linking.filling import fill
from relgraph.tracking.linking.guesses import Guesses
from relgraph.tracking.linking.pieces import NEIGHBOURS, cut, find_links, find_neighbours, longest_gap
from relgraph.tracking.linking.recording import Recording
from relgraph.tracking.relation import motion

RATE = 10


def wanderers(seed, count=8, frames=60):
    """Tracks that cross, with a fifth of their boxes missing."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 200, (count, 1, 2)) + rng.normal(0, 3, (count, frames, 2)).cumsum(1)
    boxes = np.concatenate([corners, corners + rng.uniform([30, 80], [50, 120], (count, 1, 2))], axis=2)
    table = BoxTable.of(np.tile(np.arange(frames), count), boxes, np.arange(count).repeat(frames))
    table = table[rng.random(len(table)) < 0.8]
    return Recording.of(table, np.arange(len(table)), RATE)


@pytest.fixture(params=range(3))
def trails(request):
    return wanderers(request.param).trails(slice(None))


@pytest.mark.parametrize("seed", range(20))
def test_the_flow_is_the_best_of_all_sets_of_links(seed, monkeypatch):
    monkeypatch.setattr(joining, "AT_ONCE", 2)
    rng = np.random.default_rng(seed)
    links = np.array(np.triu_indices(8, 1))[:, rng.choice(28, 10, replace=False)]
    gains = rng.normal(1, 2, 10)
    allowed = [
        mask
        for mask in map(np.array, product((False, True), repeat=10))
        if all(len(set(ends)) == len(ends) for ends in links[:, mask].tolist())
    ]
    best = max(allowed, key=lambda mask: gains[mask].sum())
    assert joining.best_links(links, gains, 8).tolist() == best.tolist()


@pytest.mark.parametrize("direction", [0, 1])
def test_the_filters_are_the_trackers_in_both_directions(trails, direction):
    filters = KalmanFilter(motion.ACCELERATION, motion.DIFFUSION, motion.DAMPING, motion.INITIAL_SPEED)
    rows = np.flatnonzero(trails.tracks == 2)[:: -1 if direction else 1]
    state = filters.start(np.tile(trails.points[rows[0]], (1, 3, 1)))
    for before, row in pairwise(rows):
        filters.predict(state, abs(trails.steps[row] - trails.steps[before]) / RATE)
        filters.correct(state, np.array([0]), trails.points[row][None, None])
        np.testing.assert_allclose(trails.filtered[direction][row, :2, :, :4], state[0, :2], atol=1e-3)


def test_overlaps_and_neighbours_are_those_of_all_pairs(trails):
    found, nearest = trails.overlaps, find_neighbours(trails, np.arange(len(trails)))
    for row, (box, point) in enumerate(zip(trails.boxes, trails.points, strict=True)):
        others = np.flatnonzero((trails.steps == trails.steps[row]) & (np.arange(len(trails)) != row))
        overlaps, in_front = iou(box, trails.boxes[others]), trails.boxes[others[trails.boxes[others, 3] > box[3]]]
        assert found.most[row] == pytest.approx(overlaps.max(initial=0))
        assert found.partner[row] == (others[overlaps.argmax()] if overlaps.any() else -1)
        assert found.behind[row] == pytest.approx(intersection(box, in_front).max(initial=0) / area(box))
        distances = np.square((trails.points[others] - point) * [*[np.exp(-point[3])] * 2, 0, 2]).sum(1)
        assert nearest[row][nearest[row] >= 0].tolist() == others[distances.argsort()][:NEIGHBOURS].tolist()


def test_pieces_are_unbroken_and_every_track_can_be_put_together_again(trails):
    pieces = cut(trails)
    assert (trails.tracks[pieces.heads] == trails.tracks[pieces.tails]).all()
    assert (trails.steps[pieces.tails] - trails.steps[pieces.heads] == pieces.tails - pieces.heads).all()
    links = find_links(trails, pieces, np.zeros(len(pieces.heads), np.int64))
    gaps = trails.steps[pieces.heads[links[1]]] - trails.steps[pieces.tails[links[0]]]
    assert gaps.min() >= 1 and gaps.max() <= longest_gap(RATE)
    as_they_were = {(piece, piece + 1) for piece in np.flatnonzero(np.diff(trails.tracks[pieces.heads]) == 0)}
    assert as_they_were < set(map(tuple, links.T)) and np.unique(links, axis=1).shape == links.shape


def test_a_track_goes_on_for_as_long_as_its_tracker_guessed_and_knows_the_guesses():
    frames, boxes = np.arange(100), np.array([0, 0, 40, 100]) + np.arange(100)[:, None]
    lost = BoxTable.of(frames, boxes, 8, visibility=np.where(frames < 20, -1, 0))[:50]
    table = BoxTable.concatenate([BoxTable.of(frames, boxes + 300, 3), lost, BoxTable.of(frames, boxes + 600, 9)])
    recording = Recording.of(table, np.flatnonzero(table.visibility), RATE)
    guesses = Guesses(recording, np.flatnonzero(table.visibility == 0))
    filled = fill(recording.trails(slice(None)), recording.rows, guesses, recording.span)
    assert np.bincount(filled.trails.tracks).tolist() == [0, 100, 50, 100]
    assert filled.guessed.rows.tolist() == list(range(120, 150))
    np.testing.assert_allclose(decode(filled.guessed.points), boxes[20:50], atol=1e-6)


def test_filling_keeps_the_boxes_and_lays_straight_lines_between_them():
    recording = wanderers(0)
    trails = recording.trails(slice(None))
    filled = fill(trails, recording.rows, Guesses(recording, recording.rows[:0]), recording.span).trails
    np.testing.assert_allclose(filled.points[filled.seen], trails.points)
    for given, track in zip(np.unique(trails.tracks), np.unique(filled.tracks), strict=True):
        before, after = trails.tracks == given, filled.tracks == track
        assert filled.steps[after].tolist() == list(range(1, 61))
        expected = np.interp(filled.steps[after], trails.steps[before], trails.points[before, 0])
        np.testing.assert_allclose(filled.points[after, 0], expected)
