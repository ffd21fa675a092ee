"""What the relation tracker adds to the contract in test_contract.py."""

from dataclasses import replace

import numpy as np
import pytest

from relgraph import InputError, RelationTracker
from relgraph.boxes import iou
from relgraph.checkpoint import shipped
from relgraph.data.crowd import simulate_crowd
from relgraph.data.simulated_detector import SimulatedDetector
from relgraph.data.table import BoxTable
from relgraph.evaluation.tracking import evaluate
from relgraph.nn.relation_model import SHIPPED, RelationModel
from relgraph.tracking import cues, matching
from relgraph.tracking.detections import Detections
from relgraph.tracking.run import track_sequence
from relgraph.tracking.sort import SortTracker
from relgraph.tracking.stream import MEMORY, Stream

A = np.array([100.0, 100, 150, 230])
RIGHT = np.array([1.0, 0, 1, 0])


@pytest.fixture(scope="module")
def crowds():
    sequences = [simulate_crowd(seed, frames=150, pan=pan).sequence for seed, pan in ((501, 0), (502, 60))]
    detectors = [
        SimulatedDetector(each.truth, each.image_size, 15, np.random.default_rng(7), 0.6) for each in sequences
    ]
    return [replace(each, detections=detector.detect()) for each, detector in zip(sequences, detectors, strict=True)]


def hota(kind, sequences):
    tracks = {each.name: track_sequence(kind(each.frame_rate, each.image_size), each) for each in sequences}
    return evaluate(sequences, tracks)["COMBINED"]["HOTA"]


def test_the_shipped_model_keeps_its_score(crowds):
    score = hota(RelationTracker, crowds)
    assert score > 75
    assert score > hota(SortTracker, crowds) + 5


def test_the_search_for_huge_crowds_gives_the_same_tracks(crowds, monkeypatch):
    expected = track_sequence(RelationTracker(15), crowds[0])
    monkeypatch.setattr(cues, "ALL_PAIRS_UP_TO", 12)
    monkeypatch.setattr(cues, "SHORTLIST", 12)
    monkeypatch.setattr(matching, "DENSE_UP_TO", 0)
    assert np.bincount(crowds[0].detections.frames).max() > 14
    np.testing.assert_array_equal(track_sequence(RelationTracker(15), crowds[0]).ids, expected.ids)


def test_the_unit_of_scores_does_not_matter(crowds):
    crowd = crowds[0]
    percent = replace(crowd, detections=replace(crowd.detections, scores=100 * crowd.detections.scores))
    assert hota(RelationTracker, [percent]) == pytest.approx(hota(RelationTracker, [crowd]), abs=0.1)


def test_a_person_who_passes_behind_another_is_followed_and_gets_the_identity_back():
    tracker, front = RelationTracker(25), np.array([280.0, 80, 360, 280])
    identities, predicted = set(), []
    for frame in range(110):
        walker = A + 3.5 * frame * RIGHT
        hidden = iou(walker, front) > 0.15
        tracks = tracker.update([front] if hidden else [front, walker])
        identities |= set(tracks.ids.tolist())
        predicted += iou(tracks.boxes[tracks.predicted], walker).tolist()
    assert identities == {1, 2}
    assert len(predicted) >= 8
    assert min(predicted) > 0.7


def lost_in_a_turn(model):
    """How far from its party a hidden member is placed, after the party has turned back."""
    tracker = RelationTracker(25, model=model, report_threshold=0)
    party = A + np.arange(4)[:, None] * 55 * RIGHT
    for frame in range(65):
        boxes = party + 2 * min(frame, 100 - frame) * RIGHT
        tracks = tracker.update(boxes if frame < 48 else boxes[[0, 2, 3]])
    return abs(tracks.boxes[tracks.predicted][0, 0] - boxes[1, 0])


def test_a_hidden_person_turns_with_the_others_only_when_there_are_relations():
    assert lost_in_a_turn("default") < 0.6 * lost_in_a_turn("no_edges")


def test_the_twin_hears_nobody():
    alone, together = RelationTracker(model="no_edges"), RelationTracker(model="no_edges")
    for frame in range(12):
        own, other = A + 2 * frame * RIGHT, A + (90 + frame**1.5) * RIGHT
        np.testing.assert_allclose(alone.update([own]).boxes[0], together.update([own, other]).boxes[0], atol=1e-3)


def test_trackers_that_share_a_model_keep_their_own_state():
    model = RelationModel.load()
    first, second, control = (RelationTracker(model=model) for _ in range(3))
    for frame in range(8):
        box = [A + 3 * frame * RIGHT]
        second.update([A + 300])
        second.reset()
        np.testing.assert_array_equal(first.update(box).boxes, control.update(box).boxes)


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_models_are_small_and_what_their_names_say(name):
    model = RelationModel.load(name)
    assert shipped(name).stat().st_size < 2_000_000
    assert model.edges == model.scene == (name == "default")


@pytest.mark.parametrize("setting", [{"patience": -1}, {"report_threshold": "high"}, {"model": "missing.safetensors"}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match=r"patience|report_threshold|missing"):
        RelationTracker(**setting)


def test_a_pile_of_duplicates_is_refused():
    with pytest.raises(InputError, match="the limit is 500,000"):
        RelationTracker().update([A] * 800)


def described(scores):
    stream = Stream()
    stream.remember(Detections.of([A] * len(scores), scores))
    return stream.describe(np.array(scores, float))


def test_ranks_of_strong_scores_survive_monotone_warps():
    scores = np.random.default_rng(0).uniform(0.6, 1, 50)
    ranks = (scores[:, None] > scores).sum(axis=1) + 0.5
    for warped in (scores, scores**2, 5 * scores - 4):
        np.testing.assert_allclose(described(warped)[:, 0], 2 * ranks / 50 - 1)


@pytest.mark.parametrize("scores", [[0, 1, 1], [-1, -1], [1, 1], [0, 0]])
def test_flags_and_constants_count_as_no_scores(scores):
    assert not described(scores).any()


def test_weak_tracks_are_doubted_only_where_weak_boxes_abound():
    def doubts(scores):
        stream = Stream()
        stream.remember(Detections.of([A] * len(scores), scores))
        return stream.doubt(stream.describe(np.array([0.4, 0.99]))[:, 2]).tolist()

    assert doubts([0.6] * 10 + [0.99] * 10) == doubts([1] * 20) == [0, 0]
    weak, sure = doubts([0.2] * 10 + [0.99] * 10)
    assert (weak > 2, sure) == (True, 0)


def with_flood(sequence, count):
    """The sequence with weak boxes that stay in place, as from a detector that has no threshold."""
    rng, frames = np.random.default_rng(0), np.repeat(sequence.frames, count)
    boxes = np.tile(rng.uniform(0, 500, (count, 2)), (len(sequence.frames), 2)) + A + rng.normal(size=(len(frames), 4))
    flood = BoxTable.of(frames, boxes, scores=np.tile(rng.uniform(0.001, 0.08, count), len(sequence.frames)))
    return replace(sequence, detections=BoxTable.concatenate([sequence.detections, flood]))


def test_a_flood_of_weak_boxes_costs_little(crowds):
    assert hota(RelationTracker, [with_flood(crowds[0], 100)]) > hota(RelationTracker, crowds[:1]) - 1.5


def test_weak_boxes_in_an_empty_street_are_nobody(crowds):
    empty = replace(crowds[0], detections=crowds[0].detections[:0])
    assert not len(track_sequence(RelationTracker(15), with_flood(empty, 20)))


def test_the_stream_forgets():
    stream = Stream()
    for height in (50, 200):
        stream.remember(Detections.of([[0, 0, 20, height]] * MEMORY))
    assert (len(stream), stream.scale()) == (MEMORY, 0.5)
