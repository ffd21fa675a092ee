from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from relgraph.data.crowd import simulate_crowd
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.nn.relation_model import RelationModel
from relgraph.nn.rivals import among_rivals
from relgraph.tracking.relation.engine import Engine
from relgraph.training.episodes import random_episode
from relgraph.training.relation import RelationObjective, match_inputs, train_relation
from relgraph.training.rollout import Rollout

A = np.array([100.0, 100, 150, 230])


@pytest.fixture(scope="module")
def crowd():
    return simulate_crowd(3, frames=40, parties=4).sequence


def test_belief_propagation_equals_brute_force_on_a_chain():
    track, detection = torch.tensor([0, 0, 1, 1]), torch.tensor([0, 1, 1, 2])
    logits = torch.tensor([0.5, 2.0, 1.5, -1.0])
    chosen = torch.tensor(list(product((False, True), repeat=4)))
    allowed = torch.tensor(
        [all(len(set(side[row].tolist())) == row.sum() for side in (track, detection)) for row in chosen]
    )
    matchings = chosen[allowed].float()
    marginals = (matchings @ logits).softmax(0) @ matchings
    torch.testing.assert_close(among_rivals(logits, torch.stack([track, detection]), rounds=4).sigmoid(), marginals)


def test_training_on_a_clip_computes_what_the_tracker_did_online(crowd):
    engine, answers = Engine(), {"advance": [], "match": []}
    network, model = engine.network, engine.model

    def watched(method, *inputs):
        answers.setdefault(method, []).append(network(method, *inputs))
        return answers[method][-1]

    engine.network = watched
    batch = Batch.from_data_list(Rollout([random_episode(crowd, 20, np.random.default_rng(1))], engine).clips(20))
    with torch.no_grad():
        r = model.encoder(batch.x, batch.edge_index, batch.edge_attr, batch.serial, batch.frame)
        outputs = model.read(r, batch.x, batch.hypotheses)
        logits = model.match(*match_inputs(batch, outputs.forecast))
    np.testing.assert_allclose(outputs.logits, np.concatenate(answers["advance"])[:, -2:], atol=1e-3)
    np.testing.assert_allclose(logits, np.concatenate(answers["match"]), atol=1e-2)


def test_episodes_side_by_side_give_the_clips_of_each_alone(crowd):
    episodes = [random_episode(crowd, length, np.random.default_rng(length)) for length in (12, 30, 20)]
    together = Rollout(episodes, Engine()).clips(10)
    apart = [clip for episode in episodes for clip in Rollout([episode], Engine()).clips(10)]
    assert len(together) == len(apart) > 3
    for clips in zip(*(sorted(side, key=lambda clip: clip.target.sum()) for side in (together, apart)), strict=True):
        first, second = ({name: value for name, value in clip.items() if name != "serial"} for clip in clips)
        torch.testing.assert_close(first, second, atol=1e-3, rtol=0)


def test_duplicates_and_clutter_are_negatives_and_a_missed_person_is_wanted():
    truth = BoxTable.of(range(8), [A] * 8, ids=5)
    boxes = [BoxTable.of(range(6), [A] * 6), BoxTable.of(range(2, 6), [A + 6] * 4), BoxTable.of([4, 5], [A + 400] * 2)]
    episode = Sequence("scene", 30, range(8), None, None, BoxTable.concatenate(boxes), truth)
    (clip,) = Rollout([episode], Engine(RelationModel()), guided=True).clips(8)
    assert len(np.unique(clip["serial"])) == 3
    np.testing.assert_array_equal(clip["wanted"], clip["serial"] == clip["serial"][0])
    assert clip["wanted"].sum() == 8


def test_a_track_that_has_just_taken_over_anothers_person_stands_in():
    people = [A, np.add(A, [30, 0, 30, 0])]
    truth = BoxTable.of(np.arange(12).repeat(2), people * 12, ids=[1, 2] * 12)
    episode = Sequence("scene", 30, range(12), None, None, BoxTable.of(truth.frames, truth.boxes), truth)
    engine, frames = Engine(RelationModel(), debut_threshold=0), iter(range(12))
    engine.match = lambda pairs: np.array([0, 1] if next(frames) < 9 else [1, 0])[: len(pairs.tracks)]
    (clip,) = Rollout([episode], engine).clips(12)
    assert not clip.stands_in[clip.frame < 9].any() and clip.stands_in[clip.frame == 11].all()


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("mishaps", [0, 1])
def test_episodes_are_well_formed(crowd, seed, mishaps):
    source = replace(crowd, detections=crowd.truth) if seed % 2 else crowd
    episode = random_episode(source, 30, np.random.default_rng(seed), mishaps)
    for table in (episode.truth, episode.detections):
        assert (table.boxes[:, 2:] > table.boxes[:, :2]).all()
        assert np.isfinite(table.scores).all()
        assert set(table.frames) <= set(episode.frames)
    assert len(set(zip(episode.truth.frames, episode.truth.ids, strict=True))) == len(episode.truth)


def test_training_lowers_the_loss_and_saves_the_model(crowd, tmp_path):
    torch.manual_seed(0)
    model = RelationModel(channels=16, d_th=9)
    objective = RelationObjective(model, [crowd], np.ones(1), 16, 4, 1e-2, 0)
    batch = objective.batch(np.random.default_rng(0))
    before = sum(objective(batch).values())
    options = {"enable_progress_bar": False, "accelerator": "cpu"}
    path = train_relation([crowd], tmp_path, model, steps=25, batch_size=2, learning_rate=2e-2, trainer=options)
    objective.model = RelationModel.load(path)
    assert objective.model.d_th == 9
    assert sum(objective(batch).values()) < 0.8 * before


def test_a_sequence_without_people_is_refused(crowd, tmp_path):
    with pytest.raises(InputError, match="needs ground truth"):
        train_relation([replace(crowd, truth=crowd.truth[:0])], tmp_path, RelationModel())
