import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch

from relgraph.cli.main import main
from relgraph.data.boxfile import write_truth
from relgraph.nn.group_model import GroupModel
from relgraph.record import Record
from relgraph.relations.groups import EncounterScorer, concatenate
from relgraph.relations.history import Hindsight
from relgraph.relations.moments import moments_of
from relgraph.training.camera_simulation import Camera, degrade
from relgraph.training.group_clips import companion_pairs, join, record
from relgraph.training.group_scenes import simulated_source
from relgraph.training.groups import GroupObjective, draw_clip, encounter_logits
from relgraph.training.social_simulation import RATE, simulate_parties

SHORT = "run experiment=groups data.root=set data.mix=null train.steps=3 train.clips=4 train.batch_size=2"


def test_training_sees_what_the_scorer_sees(film, street):
    torch.manual_seed(0)
    tracks, model = degrade(film(street), 10, 1, np.random.default_rng(1)), GroupModel().eval()
    model.shortcut.data.normal_()
    tracks = tracks[(tracks.frames < 40) | (tracks.frames > 52)]
    scorer, moments = EncounterScorer(model), list(moments_of(tracks, 10))
    encounters = concatenate([*map(scorer.step, moments), scorer.encounters.end(math.inf)])
    at_once = encounter_logits(model, record(tracks, 10, [[1, 2]]))[1].detach().numpy()[encounters["number"]]
    assert scorer.log_odds(encounters, Hindsight.of(encounters, moments)) == pytest.approx(at_once, abs=1e-4)


def test_clips_in_one_batch_do_not_affect_each_other():
    torch.manual_seed(0)
    model, clips = GroupModel().eval(), [draw_clip(simulated_source, np.random.default_rng(seed)) for seed in (0, 1)]
    apart = zip(*(encounter_logits(model, clip) for clip in clips), strict=True)
    torch.testing.assert_close(encounter_logits(model, join(clips)), tuple(map(torch.cat, apart)))


def test_training_lowers_the_loss():
    torch.manual_seed(0)
    clip = draw_clip(simulated_source, np.random.default_rng(0))
    objective, losses = GroupObjective(GroupModel(), [clip]), []
    (optimizer,) = objective.optimizers()
    for _ in range(20):
        optimizer.zero_grad()
        losses.append(sum(objective(clip).values()))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2


def test_simulated_companions_walk_and_stand_and_strangers_keep_their_distance():
    speeds = []
    for seed in range(4):
        walks = simulate_parties(np.random.default_rng(seed))
        companions = companion_pairs(walks.groups)
        for (one, path), (other, second) in combinations(walks.paths.items(), 2):
            _, rows, others = np.intersect1d(path[:, 0], second[:, 0], return_indices=True)
            if (one, other) not in companions:
                assert (np.linalg.norm(path[rows] - second[others], axis=1) < 0.65).sum() < 2 * RATE
            elif len(rows) > RATE:
                speeds.append(np.linalg.norm(path[-1, 1:] - path[0, 1:]) / np.ptp(path[:, 0]))
    assert min(speeds) < 0.1 and max(speeds) > 0.8


def test_a_camera_finds_the_ground_again():
    ground, camera = np.random.default_rng(0).uniform(-8, 8, (20, 2)), Camera(5, 18)
    assert camera.ground(camera.boxes(ground)) == pytest.approx(ground)


@pytest.fixture
def scenes(film, street, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("drawn", "real"):
        write_truth(f"set/{name}/gt/gt.txt", film(street, 4))
        Path(f"set/{name}/seqinfo.ini").write_text("[Sequence]\nframeRate=4\n")
        Path(f"set/{name}/groups.txt").write_text("1 2\n")


def test_the_experiment_is_seeded_and_starts_again_when_the_labels_change(scenes):
    def train(folder):
        assert main([*SHORT.split(), "train.drawn=[drawn]", "trainer.accelerator=cpu", f"hydra.run.dir={folder}"]) == 0
        return torch.cat(list(map(torch.ravel, GroupModel.load(f"{folder}/groups.safetensors").parameters())))

    first = train("one")
    assert torch.equal(train("two"), first) and Record.read(Path("two")).status == "finished"
    Path("set/real/groups.txt").write_text("3 4\n")
    assert not torch.equal(train("two"), first)


@pytest.mark.parametrize(
    ("labels", "setting", "message"),
    [
        (None, "seed=0", "real has no groups.txt"),
        ("1 2\n3,4\n", "seed=0", "groups.txt, line 2"),
        ("71 72\n", "seed=0", "none of the ids"),
        ("1 2\n", "train.simulated=2", "train.simulated must be"),
        ("1 2\n", "train.camera.height=0", "train.camera.height must be"),
    ],
)
def test_bad_labels_and_settings_are_named(scenes, capsys, labels, setting, message):
    Path("set/real/groups.txt").unlink()
    if labels:
        Path("set/real/groups.txt").write_text(labels)
    assert main([*SHORT.split(), setting]) == 1
    assert message in capsys.readouterr().err
