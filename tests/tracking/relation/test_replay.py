import numpy as np
import pytest
import torch

from relgraph import RelationTracker
from relgraph.data.crowd import simulate_crowd
from relgraph.nn.relation_model import RelationModel
from relgraph.tracking.relation.network import Network
from relgraph.tracking.relation.replay import replay


@pytest.mark.parametrize("settings", [{}, {"edges": False, "scene": False}, {"channels": 8, "d_th": 1000}])
def test_every_call_of_the_network_equals_torchs(settings, monkeypatch):
    torch.manual_seed(0)
    model, calls, call = RelationModel(**settings).eval(), [], Network.__call__
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)

    def compared(network, method, *inputs):
        with torch.no_grad():
            expected = getattr(model, method)(*map(torch.from_numpy, inputs))
        np.testing.assert_allclose(found := call(network, method, *inputs), expected, atol=1e-3, rtol=1e-3)
        calls.append(method)
        return found

    monkeypatch.setattr(Network, "__call__", compared)
    tracker, truth = RelationTracker(model=model, device="cpu"), simulate_crowd(frames=8).sequence.truth
    for number, frame in enumerate(truth.by_frame(range(1, 9))):
        tracker.update(frame.boxes[: 1 + 3 * number])  # it is traced on one track without edges
    assert calls.count("advance") == 8 and calls.count("match") == 7
    assert all(tracker.engine.network._replays.values())


def test_a_replay_sees_the_weights_change():
    weight = torch.ones(2, 3)
    replayed = replay(lambda x: torch.nn.functional.linear(x, weight), [torch.zeros(1, 3)])
    weight *= 2
    assert replayed(np.ones((4, 3), np.float32)).tolist() == [[6, 6]] * 4


def test_an_unknown_operation_gives_no_replay():
    assert replay(torch.erf, [torch.zeros(3)]) is None
