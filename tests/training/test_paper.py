from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from relgraph.errors import InputError
from relgraph.nn.paper import PaperModel
from relgraph.tracking.paper import PaperRelTracktor, untrained_model
from relgraph.tracking.run import track_sequence
from relgraph.training import paper
from relgraph.training.paper import PaperObjective, train_paper
from relgraph.training.paper_rollout import roll_out
from tests.painted import PaintDetector, painted_sequence, person
from tests.second_device import DEVICE, SecondDevice

WALK = painted_sequence([{1: person(20 + 3 * step), 2: person(50 + 3 * step, 50)} for step in range(30)])
QUIET = {"enable_progress_bar": False, "accelerator": "cpu"}


@pytest.mark.parametrize("encoder", [True, False])
def test_training_removes_a_bias_of_the_frozen_head(tmp_path, encoder):
    detector = PaintDetector(bias=1.5)  # three pixels to the right
    options = {
        "channels": 8,
        "steps": 50,
        "batch_size": 3,
        "clip_length": 10,
        "learning_rate": 0.02 if encoder else 0.06,
    }
    path = train_paper([WALK], tmp_path, detector, encoder=encoder, trainer=QUIET, **options)
    assert PaperModel.load(path).detector == PaintDetector(bias=1.5).fingerprint
    tracks = track_sequence(PaperRelTracktor(detector, 10, model=path), WALK)
    assert np.abs(tracks.boxes - WALK.truth.boxes)[20:].max() < 1


def test_a_seed_gives_the_same_weights_with_or_without_the_cache(tmp_path):
    first, second = (
        train_paper([WALK], tmp_path / name, PaintDetector(), channels=8, steps=3, trainer=QUIET, cache=cache)
        for name, cache in (("a", None), ("b", tmp_path / "cache"))
    )
    assert first.read_bytes() == second.read_bytes()


def test_the_loss_equals_stepping_each_clip_with_the_last_frames_embedding():
    detector, rng = PaintDetector(), np.random.default_rng(0)
    torch.manual_seed(0)
    model = untrained_model(detector, channels=8)
    model.regression.weight.data.normal_(), model.occlusion[-1].weight.data.normal_()
    objective = PaperObjective(model, detector, [roll_out(WALK, detector, rng)], 6, 10, 0.1)
    batch, losses = objective.batch(rng), {"regression": [], "occlusion": []}

    def add(name, deltas, box, row):
        box, truth = objective.coder.decode_single(deltas, box[None])[0], batch["truth"][row]
        low, high = torch.minimum(box, truth), torch.maximum(box, truth)
        shared, hull = (low[2:] - high[:2]).clamp(min=0).prod(), (high[2:] - low[:2]).prod()
        union = (box[2:] - box[:2]).prod() + (truth[2:] - truth[:2]).prod() - shared
        losses[name].append(1 - shared / union + (hull - union) / hull)

    for clip in range(6):
        state, last, carried = None, {}, {}
        for frame in batch["frame"][batch["clip"] == clip].unique():
            rows = ((batch["clip"] == clip) & (batch["frame"] == frame)).nonzero()[:, 0]
            for row, track in zip(rows, batch["track"][rows].tolist(), strict=True):
                if batch["regressable"][row] and track in last:
                    add("regression", model.regress(batch["hidden"][row][None], last[track]), batch["shown"][row], row)
                if batch["seen"][row]:
                    carried[track] = 0
                elif track in carried:
                    carried[track] = carried[track] + model.carry(last[track])
                    add("occlusion", carried[track], batch["box"][row], row)
            state = model.encoder.step(batch["x"][rows], *model.graph(batch["box"][rows]), batch["track"][rows], state)
            last = dict(zip(state.ids.tolist(), state.r[:, None], strict=True))
    expected = {name: torch.stack(values).mean() for name, values in losses.items()}
    torch.testing.assert_close(objective(batch), expected, atol=1e-4, rtol=0)


def test_data_that_cannot_teach_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs images"):
        train_paper([replace(WALK, footage=None)], tmp_path, PaintDetector())
    with pytest.raises(InputError, match="follows nobody"):
        train_paper([replace(WALK, footage=painted_sequence([{}] * 3).footage)], tmp_path, PaintDetector())


def step_on(device):
    """The losses and gradients of one batch."""
    detector, rng = PaintDetector(bias=1), np.random.default_rng(0)
    torch.manual_seed(0)
    model = untrained_model(detector, channels=8)
    model.regression.weight.data[:, 4:].normal_()
    objective = PaperObjective(model, detector, [roll_out(WALK, detector, rng)], 3, 10, 0.1).to(device)
    losses = objective({name: column.to(device) for name, column in objective.batch(rng).items()})
    gradients = torch.autograd.grad(sum(losses.values()), list(model.parameters()))
    return [tensor.detach().cpu() for tensor in (*losses.values(), *gradients)]


def test_a_step_on_another_device_mixes_no_tensors(monkeypatch):
    monkeypatch.setattr(paper, "full_precision", lambda device: nullcontext())  # autocast does not know this one
    tensor = torch.tensor  # which would keep no values for it
    monkeypatch.setattr(torch, "tensor", lambda data, device="cpu", **options: tensor(data, **options).to(device))
    with SecondDevice() as device:
        there = step_on(DEVICE)
    assert device.operations > 100
    torch.testing.assert_close(there, step_on("cpu"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_trains_as_the_cpu_does(tmp_path):
    torch.testing.assert_close(step_on("cuda"), step_on("cpu"), atol=1e-4, rtol=1e-3)
    assert (
        PaperModel.load(train_paper([WALK], tmp_path, PaintDetector(), channels=8, steps=2, device="cuda")).channels
        == 8
    )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"accelerator": "cpu"}),
        ({"device": "cuda:1"}, {"accelerator": "cuda", "devices": [1]}),
        ({"trainer": {"accelerator": "gpu", "devices": 2}}, {"accelerator": "gpu", "devices": 2}),
    ],
)
def test_training_runs_beside_the_detector_unless_told_otherwise(tmp_path, monkeypatch, given, expected):
    calls = []
    monkeypatch.setattr(paper, "choose_device", torch.device)
    monkeypatch.setattr(paper, "fit", lambda *arguments: calls.append(arguments[-1]))
    train_paper([WALK], tmp_path, PaintDetector(), channels=8, **given)
    assert calls == [expected]
