"""Under autocast, every objective's losses and gradients are near those in float32."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch

from relgraph.data.crowd import simulate_crowd
from relgraph.detection.loading import load_detector
from relgraph.nn.group_model import GroupModel
from relgraph.nn.relation_model import RelationModel
from relgraph.tracking.paper import untrained_model
from relgraph.training import detector as detector_training
from relgraph.training.camera_simulation import Walks
from relgraph.training.crops import footage_pictures
from relgraph.training.group_scenes import film
from relgraph.training.groups import GroupObjective, draw_clip
from relgraph.training.paper import PaperObjective
from relgraph.training.paper_rollout import roll_out
from relgraph.training.relation import RelationObjective
from tests.painted import PaintDetector, painted_sequence, person


def relation(rng):
    crowd = simulate_crowd(3, frames=40, parties=4).sequence
    return RelationObjective(RelationModel.load().train(), [crowd], np.ones(1), 1, 2, 0.1, 0)


def paper(rng):
    walk = painted_sequence([{1: person(150 + 3 * step), 2: person(180 + step, 50)} for step in range(20)])
    detector = PaintDetector(bias=1.5)
    model = untrained_model(detector, channels=8)
    model.regression.weight.data[:, 4:].normal_(), model.occlusion[-1].weight.data.normal_()
    return PaperObjective(model, detector, [roll_out(walk, detector, rng)], 6, 10, 0.1)


def groups(rng):
    times = np.arange(0, 20, 0.2)
    paths = {index: np.column_stack([times, 0.6 * times - 6, 0.7 * index + 0 * times]) for index in range(1, 5)}
    return GroupObjective(GroupModel().eval(), [draw_clip(partial(film, Walks(paths, [[1, 2]])), rng)])


def detector(rng):
    model = load_detector(device="cpu").model.requires_grad_()
    pictures = footage_pictures(simulate_crowd(frames=2).sequence)
    objective = detector_training.DetectorObjective(model, [pictures], np.ones(1), 1, 0.1)
    draw = objective.batch

    def small(rng):  # half precision is slow on most CPUs
        images, people, ignored = draw(rng)
        return torch.nn.functional.avg_pool2d(images, 2)[..., :160, :], [people[0] / 2], [ignored[0] / 2]

    objective.batch = small
    return objective


@pytest.mark.parametrize("build", [relation, paper, groups, detector])
def test_losses_and_gradients_are_near_those_in_float32(build, monkeypatch):
    monkeypatch.setattr(detector_training, "reduced_precision", lambda device: nullcontext())
    torch.manual_seed(0)
    objective = build(rng := np.random.default_rng(0))
    batch, weights = objective.batch(rng), [weight for weight in objective.parameters() if weight.requires_grad]

    def step(dtype):
        torch.manual_seed(0)
        with torch.autocast("cpu", dtype, enabled=dtype is not None):
            losses = objective(batch)
        gradients = torch.autograd.grad(256 * sum(losses.values()), weights, materialize_grads=True)
        return losses, torch.cat([gradient.flatten() for gradient in gradients])

    exact, gradient = step(None)
    for dtype, in_loss, in_gradient in ((torch.bfloat16, 0.02, 0.15), (torch.float16, 0.002, 0.05)):
        losses, reduced = step(dtype)
        torch.testing.assert_close(losses, exact, rtol=in_loss, atol=1e-4)
        assert (reduced - gradient).norm() < in_gradient * gradient.norm()  # rounding flips some ReLUs
