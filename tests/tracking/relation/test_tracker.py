"""What the relation tracker adds to the contract in test_contract.py."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from relgraph import InputError, RelationTracker
from relgraph.boxes import iou
from relgraph.checkpoint import shipped
from relgraph.data.crowd import simulate_crowd
from relgraph.data.sequence import Sequence
from relgraph.data.simulated_detector import SimulatedDetector
from relgraph.data.table import BoxTable
from relgraph.evaluation.tracking import evaluate
from relgraph.nn.relation_model import SHIPPED, RelationModel
from relgraph.tracking import matching
from relgraph.tracking.run import track_sequence
from relgraph.tracking.sort import SortTracker
from tests.painted import paint, person

A = np.array([100.0, 100, 150, 230])
RIGHT = np.array([1.0, 0, 1, 0])


@pytest.fixture(scope="module")
def crowds():
    sequences = [
        replace(simulate_crowd(seed, frames=150, pan=pan).sequence, footage=None) for seed, pan in ((501, 0), (502, 60))
    ]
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
    assert hota(partial(RelationTracker, model="no_edges"), crowds) < 75


@pytest.mark.xfail(strict=True, reason="they score 75.2 and 74.5")
def test_the_shipped_model_leads_its_control_by_a_point(crowds):
    assert hota(RelationTracker, crowds) > hota(partial(RelationTracker, model="no_edges"), crowds) + 1


def test_the_solver_for_huge_crowds_gives_the_same_tracks(crowds, monkeypatch):
    expected = track_sequence(RelationTracker(15), crowds[0])
    monkeypatch.setattr(matching, "DENSE_UP_TO", 0)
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
    assert len(predicted) >= 15
    assert np.mean(predicted) > 0.6


def lost_in_a_turn(model):
    """How far from its party a hidden member is placed, after the party has turned back."""
    tracker = RelationTracker(25, model=model, report_threshold=0)
    party = A + np.arange(4)[:, None] * 55 * RIGHT
    for frame in range(65):
        boxes = party + 2 * min(frame, 100 - frame) * RIGHT
        tracks = tracker.update(boxes if frame < 48 else boxes[[0, 2, 3]])
    return abs(tracks.boxes[tracks.predicted][0, 0] - boxes[1, 0])


def deaf():
    """The shipped model without its learned messages."""
    model = RelationModel.load()
    for layer in (model.encoder.conv, model.match_conv):
        layer.lin_aggregate.weight.data.zero_()
    return model


def test_a_hidden_person_turns_with_the_others_only_when_there_are_relations():
    assert lost_in_a_turn("default") < 0.6 * lost_in_a_turn("no_edges")


@pytest.mark.xfail(strict=True, reason="it is 8.7 pixels off with the learned messages, and 7.0 by the drift alone")
def test_the_learned_messages_help_in_a_turn():
    assert lost_in_a_turn("default") < lost_in_a_turn(deaf())


def test_the_learned_messages_help_in_a_crowd(crowds):
    assert hota(RelationTracker, crowds) > hota(partial(RelationTracker, model=deaf()), crowds) + 1


def test_without_edges_a_track_hears_nobody():
    """The other is of another class, since rivals for one detection do know of each other."""
    alone, together = RelationTracker(model="no_edges"), RelationTracker(model="no_edges")
    for frame in range(12):
        own, other = A + 2 * frame * RIGHT, A + (90 + frame**1.5) * RIGHT
        expected = alone.update([own], classes=[1]).boxes[0]
        np.testing.assert_allclose(together.update([own, other], classes=[1, 2]).boxes[0], expected, atol=1e-3)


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


@pytest.mark.parametrize("stride", [2, 6, 10, 15])
def test_frames_that_the_detector_skipped_are_no_misses(crowds, stride):
    crowd = crowds[1]
    found = crowd.detections[(crowd.detections.frames - 1) % stride == 0]
    slow = replace(found, frames=(found.frames - 1) // stride + 1)
    expected = track_sequence(
        RelationTracker(15 / stride), Sequence("", 1, range(1, slow.frames.max() + 1), detections=slow)
    )
    tracks = track_sequence(RelationTracker(15), replace(crowd, detections=found, footage=None))
    on_runs = tracks[(tracks.frames - 1) % stride == 0]
    np.testing.assert_array_equal(on_runs.ids, expected.ids)
    np.testing.assert_allclose(on_runs.boxes, expected.boxes, atol=0.01)
    assert (tracks.visibility[(tracks.frames - 1) % stride > 0] == 0).all()


def test_a_walker_is_carried_through_an_uneven_detectors_pauses():
    tracker, runs = RelationTracker(30), np.cumsum(np.tile([5, 8, 6, 7], 5)) - 5
    for frame in range(runs[-1]):
        box = A + 2 * frame * RIGHT
        tracks = tracker.update([box] if frame in runs else [])
        if frame >= runs[3]:
            assert (tracks.ids.tolist(), tracks.predicted.tolist()) == ([1], [frame not in runs])
            assert iou(tracks.boxes[0], box) > 0.8


def test_images_add_the_cameras_motion_and_every_class_is_kept():
    tracker = RelationTracker(10)
    for frame in range(20):
        pan = 25 * (frame // 4 % 2)
        people = {1: person(100 - pan), 2: person(125 - pan), 4: person(150 - pan)}
        tracks = tracker.update(list(people.values()), [0.9] * 3, [3, 3, 8], image=paint(people, pan))
        assert (tracks.ids.tolist(), tracks.rows.tolist(), tracks.classes.tolist()) == ([1, 2, 3], [0, 1, 2], [3, 3, 8])


@pytest.mark.parametrize("source", [{"image_size": (1080, 1920)}, {"image": paint({})}], ids=["swapped", "smaller"])
def test_boxes_outside_the_picture_are_tracked_with_a_notice(source, caplog):
    tracker = RelationTracker(25, source.get("image_size"))
    for frame in range(20):
        tracks = tracker.update([A + frame * RIGHT, A + (1500 + frame) * RIGHT], image=source.get("image"))
    assert tracks.ids.tolist() == [1, 2]
    assert caplog.text.count("outside the picture") == 1


def test_a_state_saved_under_another_model_is_refused_by_name(tmp_path):
    RelationTracker(model="no_edges").save_state(tmp_path / "state")
    with pytest.raises(InputError, match="under the model no_edges, not default"):
        RelationTracker().load_state(tmp_path / "state")
