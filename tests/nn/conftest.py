"""The paper's equations as plain loops, and random clips to run them on."""

from types import SimpleNamespace

import pytest
import torch
from torch.nn.functional import leaky_relu


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def randomised():
    """Put a module in double precision, with no parameter left at zero."""

    def randomise(module):
        for parameter in module.double().parameters():
            torch.nn.init.normal_(parameter, std=0.5)
        return module

    return randomise


@pytest.fixture
def plain_conv():
    """Eqs. 4-6, edge by edge. Returns the output and the attention."""

    def convolve(conv, senders, receivers, edge_index, edge_attr):
        first = torch.cat([lin.weight for lin in (conv.lin_receiver, conv.lin_sender, conv.lin_edge) if lin], dim=1)
        update = torch.cat([conv.lin_root.weight, conv.lin_aggregate.weight], dim=1)
        out, alpha = [], senders.new_zeros(edge_index.size(1), 1)
        for i, own in enumerate(receivers):
            incoming = {edge: senders[j] for edge, (j, target) in enumerate(edge_index.t().tolist()) if target == i}
            weights = {
                edge: leaky_relu((conv.lin_query.weight @ own) @ (conv.lin_key.weight @ other), 0.2).exp()
                for edge, other in incoming.items()
            }
            total = own.new_zeros(conv.out_channels)
            for edge, other in incoming.items():
                hidden = leaky_relu(first @ torch.cat([own, other, edge_attr[edge]]) + conv.lin_receiver.bias)
                alpha[edge] = share = weights[edge] / sum(weights.values())
                total = total + share * leaky_relu(conv.lin_message.weight @ hidden + conv.lin_message.bias)
            out.append(leaky_relu(update @ torch.cat([own, total]) + conv.lin_root.bias))
        return torch.stack(out), alpha

    return convolve


@pytest.fixture
def make_clip():
    """Frames with the given ids, three inputs a node, and random edges with two features."""

    def make_frame(ids):
        joined = (torch.rand(len(ids), len(ids)) < 0.6).fill_diagonal_(False)
        return SimpleNamespace(
            x=torch.randn(len(ids), 3, dtype=torch.float64),
            edge_index=joined.nonzero().t(),
            edge_attr=torch.randn(int(joined.sum()), 2, dtype=torch.float64),
            ids=torch.tensor(ids, dtype=torch.long),
        )

    return lambda *frames: [make_frame(ids) for ids in frames]


@pytest.fixture
def clip(make_clip):
    """Births, deaths, reordering, a return after a gap, an empty frame and a very large id."""
    large = 2**62
    return make_clip(
        [1, 2, 3], [3, 1, 2, large], [large, 2, 1], [1, 3, large, 2], [2, 3, 1, large], [1, 2, 3], [], [1], [2, 1]
    )
