import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

from relgraph import InputError
from relgraph.checkpoint import load_checkpoint, save_model
from relgraph.data.sequence import open_sequences
from relgraph.data.table import BoxTable
from relgraph.nn.features import by_name, width
from relgraph.nn.group_model import HISTORY, RULE_UNIT, GroupModel
from relgraph.relations import find_groups
from relgraph.relations.grouping import Grouping, cluster
from relgraph.relations.groups import LiveGroups
from relgraph.relations.stays import Membership
from relgraph.relations.surroundings import best_detours
from relgraph.training.group_clips import companion_pairs
from relgraph.training.group_scenes import Scene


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


def test_someone_who_changes_company_has_a_stay_in_each_group(film):
    paths = {
        1: [(0, -11, 0), (12, 0, 0), (24, 11, 0)],
        2: [(0, -11, 0.7), (12, 0, 0.7)],
        3: [(12, 0, -0.7), (24, 11, -0.7)],
    }
    members = Membership(find_groups(film(paths), 10))
    assert (set(members.at(50, [1, 2, 3])), set(members.at(200, [1, 2, 3]))) == ({1, 2}, {1, 3})


def test_a_standing_circle_is_a_group_and_those_who_pass_or_wait_apart_are_not(film):
    rng, times = np.random.default_rng(0), np.arange(0, 20.1, 0.5)
    places = {1: (0, 0), 2: (0.7, 0), 3: (0.35, 0.6), 4: (2.8, 0.3)}
    paths = {
        person: np.column_stack([times, rng.normal(at, 0.03, (len(times), 2))]) for person, at in places.items()
    } | {5: [(3, -6, -1), (13, 6, -1)]}
    assert find_groups(film(paths), 10).to_numpy().tolist() == [[1, person, 1, 201] for person in (1, 2, 3)]


def test_membership_is_that_of_the_table():
    rows = [(2, 7, 10, 12), (1, 7, 3, 5), (1, 8, 3, 11), (3, 7, 13, 13)]
    members = Membership(pd.DataFrame(rows, columns=["group", "id", "first_frame", "last_frame"]))
    for frame in range(15):
        expected = {person: group for group, person, first, last in rows if first <= frame <= last}
        assert members.at(frame, [7, 8, 9]) == expected


def test_detours_are_those_of_a_search_over_all_third_people():
    rng = np.random.default_rng(0)
    strength = np.triu(rng.random((9, 9)) * (rng.random((9, 9)) < 0.5), 1)
    pairs, both = np.stack(strength.nonzero()), strength + strength.T
    expected = [np.minimum(both[one], both[other]).max() for one, other in pairs.T]
    assert best_detours(pairs, strength[*pairs], 9).tolist() == expected


def test_a_model_of_the_first_release_gives_the_log_odds_that_it_gave_then():
    """Its head read 16 columns of evidence and 18 of history. It was averaged with the rule, and lowered in crowds."""
    path, generator = Path(__file__).parents[1] / "stored/format_1/groups.safetensors", torch.Generator().manual_seed(0)
    stored = load_checkpoint(path, "group model")[0]
    evidence, history = (torch.randn(5, columns, generator=generator) for columns in (16, width(HISTORY)))
    hidden = functional.linear(
        torch.cat([evidence, history[:, :18]], 1), stored["jury.0.weight"], stored["jury.0.bias"]
    )
    network = 3 * functional.linear(functional.silu(hidden), stored["jury.2.weight"], stored["jury.2.bias"])
    features = by_name(history, HISTORY)
    expected = (network + RULE_UNIT * features["rule"]) / 2 - 2 * features["crowding"]
    torch.testing.assert_close(GroupModel.load(path).logits(evidence, history), expected[:, 0])


def test_a_model_with_an_unknown_feature_is_refused(tmp_path):
    save_model(tmp_path / "model", "group model", GroupModel(4), {"channels": 4, "features": {"gaze": 1}})
    with pytest.raises(InputError, match="the feature gaze"):
        GroupModel.load(tmp_path / "model")


@pytest.mark.skipif("RELGRAPH_DATA" not in os.environ, reason="needs RELGRAPH_DATA")
@pytest.mark.parametrize(
    ("suite", "least"),
    [
        ("groups", 0.92),
        ("groups-cad", 0.55),
        pytest.param("groups-cad", 0.65, marks=pytest.mark.xfail(reason="it scores 0.57", strict=True)),
    ],
)
def test_real_groups_are_found(suite, least):
    right = total = 0
    for scene in map(Scene.read, open_sequences(Path(os.environ["RELGRAPH_DATA"], "test", suite), truth=True)):
        groups = find_groups(scene.tracks, scene.frame_rate)
        found, truth = companion_pairs(groups.groupby("group")["id"].agg(list)), companion_pairs(scene.groups)
        right, total = right + len(found & truth), total + len(found) + len(truth)
    assert 2 * right / total > least
