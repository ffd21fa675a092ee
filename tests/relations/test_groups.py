import math
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from relgraph import InputError
from relgraph.data.table import BoxTable
from relgraph.nn.group_model import GroupModel
from relgraph.relations import find_groups
from relgraph.relations.encounters import shared_time
from relgraph.relations.grouping import Grouping, cluster
from relgraph.relations.groups import EncounterScorer, LiveGroups, concatenate, hindsight
from relgraph.relations.moments import moments_of
from relgraph.relations.prior import temper
from relgraph.training.camera_simulation import Camera, Walks, degrade
from relgraph.training.groups import GroupObjective, companion_pairs, draw_clip, encounter_logits, record


@pytest.mark.parametrize("frame_rate", [2, 10, 29.97])
@pytest.mark.parametrize("scale", [0.25, 2])
def test_companions_are_found_at_any_rate_and_resolution(film, street, frame_rate, scale):
    tracks = film(street, frame_rate)
    last = tracks.frames.max()
    groups = find_groups(replace(tracks, boxes=scale * tracks.boxes), frame_rate)
    assert groups.to_numpy().tolist() == [[1, 1, 1, last], [1, 2, 1, last]]


def test_a_group_ends_when_its_people_part(film):
    groups = find_groups(film({1: [(0, -11, 0), (22, 11, 0)], 2: [(0, -11, 0.7), (14, 3, 0.7), (22, 3, 10)]}), 10)
    assert groups["id"].tolist() == [1, 2]
    assert groups["last_frame"].between(140, 175).all()


def test_a_live_group_keeps_its_number_through_a_gap(film, street):
    tracks, live = film(street), LiveGroups(GroupModel.load())
    tracks = tracks[(tracks.ids != 2) | (tracks.frames < 60) | (tracks.frames > 72)]
    frames = [live.update(seen.ids, seen.boxes, n / 10) for n, seen in enumerate(tracks.by_frame(range(1, 101)))]
    assert frames[50] == frames[99] == {1: 1, 2: 1}
    assert frames[65] == {1: 1}


def test_nothing_to_group_and_bad_input():
    box = [0, 0, 40, 100]
    for tracks in (BoxTable.of([], []), BoxTable.of([1, 9_000_000], [box, box], 1), BoxTable.of(1, [[0] * 4], 1)):
        assert find_groups(tracks, 30).shape == (0, 4)
    with pytest.raises(InputError, match="twice"):
        find_groups(BoxTable.of(1, [box, box], 1), 30)
    with pytest.raises(InputError, match="frame rate"):
        find_groups(BoxTable.of(1, [box], 1), 0)


def test_one_link_does_not_chain_two_parties():
    links = {(1, 2): 0.9, (3, 4): 0.9, (2, 3): 0.6}
    assert cluster(links) == [(1, 2), (3, 4)]
    assert cluster(links | {(1, 3): 0.5, (1, 4): 0.5, (2, 4): 0.5}) == [(1, 2, 3, 4)]


def test_the_number_goes_with_most_members():
    grouping = Grouping()
    grouping.update(dict.fromkeys(companion_pairs([range(5)]), 0.9))
    assert grouping.update(dict.fromkeys(companion_pairs([[0, 1], [2, 3, 4]]), 0.9)) == {0: 2, 1: 2, 2: 1, 3: 1, 4: 1}


def test_training_sees_what_the_judge_sees(film, street):
    torch.manual_seed(0)
    tracks, model = degrade(film(street), 10, 1, np.random.default_rng(1)), GroupModel().eval()
    tracks = tracks[(tracks.frames < 40) | (tracks.frames > 52)]
    scorer, moments = EncounterScorer(model), list(moments_of(tracks, 10))
    encounters = concatenate([*map(scorer.step, moments), scorer.encounters.end(math.inf)])
    last_seen, end = hindsight(encounters, moments)
    at_once = encounter_logits(model, record(tracks, 10, [[1, 2]]))[1].detach().numpy()[encounters["number"]]
    expected = temper(at_once, encounters, shared_time(encounters, last_seen))
    assert scorer.log_odds(encounters, last_seen, end) == pytest.approx(expected, abs=1e-4)


def test_training_lowers_the_loss(film, street):
    torch.manual_seed(0)
    times = np.arange(0, 10, 0.1)
    paths = {person: np.array(corners, float) for person, corners in street.items()}
    dense = {
        person: np.column_stack([times, *(np.interp(times, path[:, 0], axis) for axis in path.T[1:])])
        for person, path in paths.items()
    }
    clip = draw_clip(Walks(dense, [[1, 2]]), np.random.default_rng(0))
    objective, losses = GroupObjective(GroupModel(), [clip]), []
    (optimizer,) = objective.optimizers()
    for _ in range(20):
        optimizer.zero_grad()
        losses.append(sum(objective(clip).values()))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2


def test_a_camera_finds_the_ground_again():
    ground, camera = np.random.default_rng(0).uniform(-8, 8, (20, 2)), Camera(5, 18)
    assert camera.ground(camera.boxes(ground)) == pytest.approx(ground)


@pytest.mark.skipif("RELGRAPH_DATA" not in os.environ, reason="needs RELGRAPH_DATA")
def test_real_groups_are_found():
    scene = Walks.read(Path(os.environ["RELGRAPH_DATA"]) / "test/groups/zara01", Camera(7, 22))
    groups = find_groups(scene.project(Camera(7, 22), 10), 10)
    found, truth = companion_pairs(groups.groupby("group")["id"].agg(list)), companion_pairs(scene.groups)
    assert 2 * len(found & truth) / (len(found) + len(truth)) > 0.85
