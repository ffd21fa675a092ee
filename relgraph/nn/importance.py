"""Relation importance (Eq. 8): how far an embedding turns when one neighbour is left out."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.utils import scatter, softmax

from relgraph.nn.encoder import EncoderState, RelationEncoder
from relgraph.nn.identities import find_rows


class ImportanceState(NamedTuple):
    """The encoder's state, and for ordered pairs (j, i) the embedding that i would have without j."""

    encoder: EncoderState
    pairs: Tensor  # (2, P): the rows of j and of i in ``encoder``.
    r: Tensor  # (P, F)


def relation_importance(
    encoder: RelationEncoder,
    x: Tensor,
    edge_index: Tensor,
    edge_attr: Tensor,
    ids: Tensor,
    state: ImportanceState | None = None,
    batch: Tensor | None = None,
    history: bool = True,
    tolerance: float = 1e-5,
) -> tuple[Tensor, ImportanceState]:
    """Step the encoder by one frame, as :meth:`RelationEncoder.step` does, and weigh each edge.

    Args:
        history: Leave the sender out in every frame that the pair has shared, or else in this frame alone.
        tolerance: A pair that is no longer joined is forgotten once no channel differs by more than this from the
            receiver's true embedding. That keeps the state in proportion to the edges.

    Returns:
        How much each edge's sender matters to its receiver, (E,), from 0 to 1, and the state for the next frame.
    """
    conv = encoder.conv
    edges, edge_attr = conv.edge_list(edge_index, edge_attr)
    count = edges.size(1)
    before = encoder.align(None if state is None else state.encoder, x, ids, batch)
    v, r = encoder.advance(x, edges, edge_attr, before.v, before.r, batch)
    pairs, r_without = _carry_pairs(state if history else None, before, edges)

    sender_part, receiver_part = conv.message_parts((v, v))
    messages = conv.message(receiver_part.index_select(0, edges[1]), sender_part.index_select(0, edges[0]), edge_attr)
    total, total_without = _leave_each_out(conv.attention_logits((v, v), edges, edge_attr), messages, edges[1], len(v))
    totals = torch.cat([total_without, total.index_select(0, pairs[1, count:])]).to(messages.dtype)
    spatial = conv.combine(conv.lin_root(v).index_select(0, pairs[1]), totals)
    r_without = encoder.gru_relation(encoder.add_scene(spatial, v, batch, pairs[1]), r_without)

    r_with = r.index_select(0, pairs[1])
    remembered = torch.full_like(pairs[0], history, dtype=torch.bool)
    remembered[count:] = (r_with[count:] - r_without[count:]).abs().amax(1) > tolerance
    state = ImportanceState(before._replace(v=v, r=r), pairs[:, remembered], r_without[remembered])
    return _sine_squared(r_with[:count], r_without[:count]), state


def _carry_pairs(state: ImportanceState | None, before: EncoderState, edges: Tensor) -> tuple[Tensor, Tensor]:
    """This frame's edges, then the living pairs that have parted, with the embeddings that they start from."""
    r = before.r.index_select(0, edges[1])
    if state is None:
        return edges, r
    pairs = find_rows(state.encoder.keys, before.keys)[state.pairs]
    edge = find_rows(pairs.unbind(), edges.unbind())
    joined, parted = edge >= 0, (edge < 0) & (pairs >= 0).all(0)
    r[edge[joined]] = state.r[joined]
    return torch.cat([edges, pairs[:, parted]], dim=1), torch.cat([r, state.r[parted]])


def _leave_each_out(scores: Tensor, messages: Tensor, receiver: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """Each node's weighted sum of messages, and for each edge its receiver's sum without it.

    That is ``(sum - alpha * m) / (1 - alpha)``, which cancels badly as alpha nears 1. Only a node's strongest edge
    can have an alpha above one half, so for that edge alone the other edges are summed afresh.
    """
    alpha = softmax(scores, receiver, num_nodes=nodes)
    weighted = alpha * messages
    total = scatter(weighted, receiver, dim_size=nodes)

    rank = scores.squeeze(1).argsort().argsort()
    strongest = (rank == scatter(rank, receiver, dim_size=nodes, reduce="max")[receiver]).unsqueeze(1)
    others = softmax(scores.masked_fill(strongest, torch.finfo(scores.dtype).min), receiver, num_nodes=nodes)
    afresh = scatter(others.masked_fill(strongest, 0) * messages, receiver, dim_size=nodes)

    by_subtraction = (total.index_select(0, receiver) - weighted) / (1 - alpha.masked_fill(strongest, 0))
    return total, torch.where(strongest, afresh.index_select(0, receiver), by_subtraction)


def _sine_squared(a: Tensor, b: Tensor) -> Tensor:
    """``1 - cos²`` between rows, as ``|a - b|² |a + b|² / 4`` of unit vectors, which keeps small angles."""
    dtype = torch.promote_types(a.dtype, torch.float32)
    a, b = functional.normalize(a.to(dtype)), functional.normalize(b.to(dtype))
    return ((a - b).square().sum(1) * (a + b).square().sum(1) / 4).clamp(max=1)
