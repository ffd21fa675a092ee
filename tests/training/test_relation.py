from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from relgraph.data.crowd import simulate_crowd
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.nn.relation_model import RelationModel
from relgraph.training.episodes import random_episode
from relgraph.training.relation import RelationObjective, _among_rivals, _collate, train_relation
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
    torch.testing.assert_close(_among_rivals(logits, track, detection, rounds=4).sigmoid(), marginals)


def test_training_on_a_clip_computes_what_the_tracker_did_online(crowd):
    beliefs, log_odds = [], []

    class Watched(Rollout):
        def _judge(self, graph):
            answer = super()._judge(graph)
            beliefs.append(answer[1])
            return answer

        def _log_odds(self, pairs):
            log_odds.append(super()._log_odds(pairs))
            return log_odds[-1]

    model = RelationModel.load()
    (clip,) = Watched(random_episode(crowd, 20, np.random.default_rng(1)), model, guided=False).clips(20)
    batch = _collate([clip])
    with torch.no_grad():
        r = model.encoder(batch["nodes"], batch["edge_nodes"].T, batch["edge_cues"], batch["serial"], batch["frame"])
        verdict = model.judge(r, batch["nodes"], batch["hypotheses"])
        names = "next_hypotheses", "next_sizes", "pair_node", "pair_offsets", "pair_cues", "frame"
        logits = model.match(verdict.outlook, *(batch[name] for name in names))[-1]
    np.testing.assert_allclose(verdict.logit.sigmoid(), np.concatenate(beliefs), atol=1e-4)
    np.testing.assert_allclose(logits, np.concatenate(log_odds), atol=1e-2)


def test_duplicates_and_clutter_are_negatives_and_a_missed_person_is_wanted():
    truth = BoxTable.of(range(8), [A] * 8, ids=5)
    boxes = [BoxTable.of(range(6), [A] * 6), BoxTable.of(range(2, 6), [A + 6] * 4), BoxTable.of([4, 5], [A + 400] * 2)]
    episode = Sequence("scene", 30, range(8), None, None, BoxTable.concatenate(boxes), truth)
    (clip,) = Rollout(episode, RelationModel(), guided=True).clips(8)
    assert len(np.unique(clip["serial"])) == 3
    np.testing.assert_array_equal(clip["wanted"], clip["serial"] == clip["serial"][0])
    assert clip["wanted"].sum() == 8


@pytest.mark.parametrize("seed", range(25))
def test_episodes_are_well_formed(crowd, seed):
    source = replace(crowd, detections=crowd.truth) if seed % 2 else crowd
    episode = random_episode(source, 30, np.random.default_rng(seed))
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
