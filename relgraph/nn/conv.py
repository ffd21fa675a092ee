"""The spatial step of the relation encoder (Eqs. 4-6) as a PyG layer."""

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import EdgeIndex
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.typing import Adj, OptTensor, PairTensor
from torch_geometric.utils import is_sparse, softmax, to_edge_index

from relgraph.errors import InputError


class RelationConv(MessagePassing):
    r"""Attention over messages that depend on both ends of an edge and on its features.

    .. math::
        m_{ij} &= \sigma(W_{m_2} \sigma(W_{m_1} [x_i \| x_j \| e_{ij}] + b_{m_1}) + b_{m_2}) \\
        \alpha_{ij} &= \mathrm{softmax}_j \, \mathrm{LeakyReLU}((W_{a_1} x_i)^\top W_{a_2} x_j) \\
        x'_i &= \sigma(W_u [x_i \| \textstyle\sum_j \alpha_{ij} m_{ij}] + b_u)

    Node i receives, and its sum is zero if it has no neighbours. :math:`W_{m_1}` is held as three blocks, so that
    only :math:`W_{m_2}` and the narrow edge block are applied per edge.

    Args:
        in_channels: The width of the input, a pair (senders, receivers) for a bipartite graph, or -1 to infer it.
        out_channels: The width of the messages and of the output.
        edge_dim: The width of the edge features, or ``None`` if there are none.
        negative_slope: The slope of the attention's LeakyReLU. That of :math:`\sigma` is 0.01.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        edge_dim: int | None = 1,
        negative_slope: float = 0.2,
    ) -> None:
        super().__init__(aggr="sum", node_dim=0)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.edge_dim = edge_dim
        self.negative_slope = negative_slope

        senders, receivers = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        self.lin_receiver = _xavier_linear(receivers, out_channels, bias=True)
        self.lin_sender = _xavier_linear(senders, out_channels)
        self.lin_edge = _xavier_linear(edge_dim, out_channels) if edge_dim else None
        self.lin_message = _xavier_linear(out_channels, out_channels, bias=True)
        self.lin_query = _xavier_linear(receivers, out_channels)
        self.lin_key = _xavier_linear(senders, out_channels)
        self.lin_root = _xavier_linear(receivers, out_channels, bias=True)
        self.lin_aggregate = _xavier_linear(out_channels, out_channels)

    def reset_parameters(self) -> None:
        for module in self.children():
            module.reset_parameters()

    def forward(
        self,
        x: Tensor | PairTensor,
        edge_index: Adj,
        edge_attr: OptTensor = None,
        return_attention_weights: bool | None = None,
    ) -> Tensor | tuple[Tensor, PairTensor]:
        """The new features of the receivers, (N, out_channels)."""
        senders, receivers = (x, x) if isinstance(x, Tensor) else x
        alpha = self.edge_updater(edge_index, key=(self.lin_key(senders), self.lin_query(receivers)))
        part = (self.lin_sender(senders), self.lin_receiver(receivers))
        total = self.propagate(edge_index, part=part, edge_attr=edge_attr, alpha=alpha)
        out = functional.leaky_relu(self.lin_root(receivers) + self.lin_aggregate(total))
        return (out, (edge_index, alpha)) if return_attention_weights else out

    def edge_update(self, key_i: Tensor, key_j: Tensor, index: Tensor, dim_size: int) -> Tensor:
        score = functional.leaky_relu((key_i * key_j).sum(1, dtype=torch.promote_types(key_i.dtype, torch.float32)), self.negative_slope)
        return softmax(score, index, num_nodes=dim_size).unsqueeze(1)

    def message(self, part_i: Tensor, part_j: Tensor, edge_attr: OptTensor, alpha: Tensor) -> Tensor:
        hidden = part_i + part_j
        if self.lin_edge is not None:
            hidden += self.lin_edge(edge_attr.view(-1, self.edge_dim).to(self.lin_edge.weight.dtype))
        message = functional.leaky_relu_(self.lin_message(functional.leaky_relu_(hidden)))
        return message * alpha.to(message.dtype)


def _xavier_linear(in_channels: int, out_channels: int, bias: bool = False) -> Linear:
    return Linear(in_channels, out_channels, bias, weight_initializer="glorot", bias_initializer="zeros")
