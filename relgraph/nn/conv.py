"""The spatial step of the relation encoder (Eqs. 4-6) as a PyG layer."""

from collections.abc import Iterable
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import EdgeIndex, is_compiling
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.typing import Adj, OptTensor, PairTensor
from torch_geometric.utils import is_sparse, scatter, softmax, to_edge_index

from relgraph.errors import InputError

_CPU_BLOCK, _GPU_BLOCK = 1 << 17, 1 << 24  # Edges times channels: fewer are not worth a pass of their own.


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
        edge_attention: Add :math:`(W_{a_3} x_i)^\top e_{ij}` to the scores, so that a node can attend to whoever is
            near or in front. The paper's attention sees the two nodes alone.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        edge_dim: int | None = 1,
        negative_slope: float = 0.2,
        edge_attention: bool = False,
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
        if edge_attention and (edge_dim or 0) < 1:
            raise InputError(f"edge_attention needs the width of the edge features, but edge_dim is {edge_dim}")
        self.lin_edge_query = _xavier_linear(receivers, edge_dim or 0, bias=True) if edge_attention else None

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
        """The receivers' new features, (N, out_channels).

        Args:
            x: Node features (N, in_channels), or a pair: those of the senders and those of the receivers.
            edge_index: Senders and receivers, (2, E), or a sparse matrix with a row for each receiver.
            edge_attr: Edge features, (E, edge_dim). For a sparse matrix they default to its values.
            return_attention_weights: Also return the edges (2, E) and their attention (E, 1), in the input's order.
        """
        pair = (x, x) if isinstance(x, Tensor) else x
        edges, edge_attr = self.edge_list(edge_index, edge_attr)
        alpha = softmax(self.attention_logits(pair, edges, edge_attr), edges[1], num_nodes=pair[1].size(0))  # Eq. 5
        part = self.message_parts(pair)
        # propagate_type: (part: PairTensor, edge_attr: Tensor, alpha: Tensor)
        totals = (
            self.propagate(block, part=part, edge_attr=features, alpha=weights)
            for block, features, weights in self._in_blocks(pair, edges, edge_attr, alpha)
        )
        out = self.combine(self.lin_root(pair[1]), reduce(Tensor.add_, totals))
        return (out, (edges, alpha)) if return_attention_weights else out

    def message_parts(self, x: PairTensor) -> PairTensor:
        """What each sender and each receiver adds to the first layer of Eq. 4."""
        return self.lin_sender(x[0]), self.lin_receiver(x[1])

    def message(self, part_i: Tensor, part_j: Tensor, edge_attr: Tensor) -> Tensor:
        """Eq. 4."""
        if self.lin_edge is None:
            hidden = part_i + part_j
        else:
            hidden = self.lin_edge(edge_attr.to(part_i.dtype)).add_(part_i).add_(part_j)
        return functional.leaky_relu_(self.lin_message(functional.leaky_relu_(hidden)))

    def attention_logits(self, x: PairTensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        """What the softmax takes: the scores of Eq. 5, and with ``edge_attention`` those of the edges' features."""
        scores = self.attention_scores(x, edge_index)
        if self.lin_edge_query is None:
            return scores
        return scores + (self.lin_edge_query(x[1]).index_select(0, edge_index[1]) * edge_attr).sum(1, keepdim=True)

    def attention_scores(self, x: PairTensor, edge_index: Tensor) -> Tensor:
        """Eq. 5 before the softmax, (E, 1), in at least single precision."""
        projected = self.lin_key(x[0]), self.lin_query(x[1])
        # edge_updater_type: (projected: PairTensor)
        dot = torch.cat([self.edge_updater(block, projected=projected) for (block,) in self._in_blocks(x, edge_index)])
        return functional.leaky_relu(dot, self.negative_slope)

    def edge_update(self, projected_i: Tensor, projected_j: Tensor) -> Tensor:
        if projected_i.dtype == torch.float16:  # The dot product could pass its largest number, 65,504.
            projected_i = projected_i.float()
        dot = (projected_i * projected_j).sum(1, keepdim=True)
        return dot.float() if dot.dtype == torch.bfloat16 else dot

    def aggregate(self, inputs: Tensor, alpha: Tensor, index: Tensor, dim_size: int) -> Tensor:
        """The sum in Eq. 6."""
        return scatter(inputs * alpha.to(inputs.dtype), index, dim_size=dim_size)

    def combine(self, root: Tensor, total: Tensor) -> Tensor:
        """Eq. 6, given ``lin_root`` of the receivers and the sum of their messages."""
        return functional.leaky_relu_(self.lin_aggregate(total).add_(root))

    def edge_list(self, edge_index: Adj, edge_attr: OptTensor) -> PairTensor:
        """Any form of the edges as plain tensors, (2, E) and (E, edge_dim)."""
        if isinstance(edge_index, EdgeIndex):
            edge_index = edge_index.as_tensor()
        elif is_sparse(edge_index):
            transposed, values = to_edge_index(edge_index)
            edge_index, edge_attr = transposed.flip(0), values if edge_attr is None else edge_attr
        if edge_index.dim() != 2 or edge_index.size(0) != 2:
            raise InputError(f"edge_index must have shape (2, E), not {tuple(edge_index.shape)}")
        if edge_index.dtype == torch.int32:  # The CPU's scatter kernel wants int64.
            edge_index = edge_index.long()
        count = edge_index.size(1)
        if self.lin_edge is None:
            return edge_index, edge_index.new_empty(count, 0)
        if edge_attr is None:
            raise InputError("edge_attr is missing: pass it, or build the layer with edge_dim=None")
        if edge_attr.dim() == 1:
            edge_attr = edge_attr.unsqueeze(1)
        if edge_attr.size(0) != count or (self.edge_dim != -1 and edge_attr.size(1) != self.edge_dim):
            raise InputError(f"edge_attr must have shape {(count, self.edge_dim)}, not {tuple(edge_attr.shape)}")
        return edge_index, edge_attr

    def _in_blocks(self, x: PairTensor, edge_index: Tensor, *per_edge: Tensor) -> Iterable[tuple[Tensor, ...]]:
        """Split the edges so that temporaries stay near the size of the node features and their memory is reused."""
        if not (self.explain or is_compiling() or torch.jit.is_tracing()):  # These need all edges in one piece.
            least = _CPU_BLOCK if edge_index.is_cpu else _GPU_BLOCK
            nodes = x[0].size(0) + x[1].size(0)
            # Every block costs passes over the nodes, and more of them if there is a backward pass.
            size = max(nodes if torch.is_grad_enabled() else nodes // 4, least // self.out_channels)
            if edge_index.size(1) > size:
                return zip(edge_index.split(size, dim=1), *(values.split(size) for values in per_edge), strict=True)
        return [(edge_index, *per_edge)]


def _xavier_linear(in_channels: int, out_channels: int, bias: bool = False) -> Linear:
    return Linear(in_channels, out_channels, bias, weight_initializer="glorot", bias_initializer="zeros")
