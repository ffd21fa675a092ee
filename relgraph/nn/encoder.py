"""The relation encoder (Eqs. 2-7): a GRU along each track, messages within each frame, and a second GRU."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import scatter

from relgraph.errors import InputError
from relgraph.nn.conv import RelationConv
from relgraph.nn.identities import find_rows, group, pack_tracks, require_distinct


def paper_inputs(boxes: Tensor, previous_boxes: Tensor, image_size: tuple[float, float]) -> Tensor:
    """The input of Eq. 2, (N, 8): centre and size over the image's size, then their change over the box's size.

    Boxes are corners and ``image_size`` is (width, height). At its birth, a box is its own previous box.
    """
    dtype = torch.promote_types(boxes.dtype, torch.float32)
    now, before = _centre_and_size(boxes.to(dtype)), _centre_and_size(previous_boxes.to(dtype))
    return torch.cat([now / now.new_tensor(image_size), (now - before) / now[..., 1:, :]], dim=-2).flatten(-2)


def _centre_and_size(boxes: Tensor) -> Tensor:
    low, high = boxes[..., :2], boxes[..., 2:]
    return torch.stack([(low + high) / 2, high - low], dim=-2)


class EncoderState(NamedTuple):
    """The encoder's memory after a frame, one row for each of that frame's nodes."""

    ids: Tensor
    batch: Tensor
    v: Tensor  # Node features, Eq. 3.
    r: Tensor  # Relation embeddings, Eq. 7.

    @property
    def keys(self) -> tuple[Tensor, Tensor]:
        """What names an identity: its clip and its id."""
        return self.batch, self.ids


class RelationEncoder(nn.Module):
    """Relation embeddings of tracked objects. The module holds no state: it is passed in and out.

    Args:
        in_channels: The width of the node inputs; 8 for :func:`paper_inputs`.
        channels: The width F of the node features and the embeddings.
        edge_dim: The width of the edge features.
        scene: Whether every node also hears the mean of its frame's node features, which carries camera motion.
        edge_attention: Whether attention sees the edge features, as in :class:`RelationConv`.
    """

    def __init__(
        self,
        in_channels: int = 8,
        channels: int = 128,
        edge_dim: int = 1,
        scene: bool = False,
        edge_attention: bool = False,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.channels = channels
        self.lin_input = nn.Linear(in_channels, channels)
        self.gru_input = nn.GRUCell(channels, channels)
        self.conv = RelationConv(channels, channels, edge_dim, edge_attention=edge_attention)
        self.lin_scene = nn.Linear(channels, channels) if scene else None
        self.gru_relation = nn.GRUCell(channels, channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Xavier weights, gate by gate in the GRUs, and zero biases."""
        for parameter in self.parameters():
            if parameter.dim() == 1:
                nn.init.zeros_(parameter)
            else:
                for block in parameter.detach().split(self.channels):
                    nn.init.xavier_uniform_(block)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        ids: Tensor,
        frames: Tensor,
        batch: Tensor | None = None,
        before: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """The embeddings r (N, F) of whole clips, equal to calling :meth:`step` on each frame in turn.

        A node is one identity in one frame, and nodes come in any order. ``frames`` counts in steps of 1: an
        identity that skips a number starts afresh. ``batch`` names each node's clip. Edges stay within a frame.
        ``before`` holds a ``v`` and an ``r`` for each node: a track that begins there starts from them, not from zeros.
        """
        batch = torch.zeros_like(ids) if batch is None else batch
        _require_one_per_node(x, ids=ids, frames=frames, batch=batch)
        edge_index, edge_attr = self.conv.edge_list(edge_index, edge_attr)
        if len(x) == 0:
            return self.step(x, edge_index, edge_attr, ids).r
        frame = group(batch, frames)
        if not torch.equal(frame.index_select(0, edge_index[0]), frame.index_select(0, edge_index[1])):
            raise InputError("an edge joins two frames or two clips: build the graph with one batch entry per frame")
        place, alive = pack_tracks(ids, frames, batch)
        order = place.argsort()
        zeros = self.lin_input.weight.new_zeros(alive[0], self.channels)
        first_v, first_r = (zeros, zeros) if before is None else (part[order[: alive[0]]] for part in before)
        v = _along_tracks(self.gru_input, self.embed(x.index_select(0, order)), alive, first_v)
        spatial = self.add_scene(self.conv(v, place[edge_index], edge_attr), v, frame.index_select(0, order))
        return _along_tracks(self.gru_relation, spatial, alive, first_r).index_select(0, place)

    def step(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        ids: Tensor,
        state: EncoderState | None = None,
        batch: Tensor | None = None,
    ) -> EncoderState:
        """One frame. New identities start from zeros, absent ones are forgotten, and rows may come in any order."""
        before = self.align(state, x, ids, batch)
        v, r = self.advance(x, edge_index, edge_attr, before.v, before.r, batch)
        return before._replace(v=v, r=r)

    def advance(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        v: Tensor,
        r: Tensor,
        batch: Tensor | None = None,
        batch_size: int | None = None,
    ) -> tuple[Tensor, Tensor]:
        """One frame, for a caller who keeps ``v`` and ``r`` in the order of the rows, with zeros at birth."""
        v = self.gru_input(self.embed(x), v)  # Eq. 3
        spatial = self.add_scene(self.conv(v, edge_index, edge_attr), v, batch, frames=batch_size)  # Eqs. 4-6
        return v, self.gru_relation(spatial, r)  # Eq. 7

    def align(self, state: EncoderState | None, x: Tensor, ids: Tensor, batch: Tensor | None) -> EncoderState:
        """The previous frame's state in the order of this frame's rows, with zeros for new identities."""
        batch = torch.zeros_like(ids) if batch is None else batch
        _require_one_per_node(x, ids=ids, batch=batch)
        require_distinct(ids, batch)
        if state is None:
            v = r = self.lin_input.weight.new_zeros(len(ids), self.channels)
        else:
            rows = find_rows((batch, ids), state.keys) + 1
            v, r = (functional.pad(hidden, (0, 0, 1, 0)).index_select(0, rows) for hidden in (state.v, state.r))
        return EncoderState(ids.clone(), batch.clone(), v, r)

    def embed(self, x: Tensor) -> Tensor:
        """Eq. 2."""
        return functional.leaky_relu_(self.lin_input(x))

    def add_scene(
        self, spatial: Tensor, v: Tensor, frame: Tensor | None, rows: Tensor | None = None, frames: int | None = None
    ) -> Tensor:
        """Add its frame's scene vector to each row of ``spatial``: one for each node, or for the nodes ``rows``."""
        if self.lin_scene is None or len(v) == 0:
            return spatial
        if frame is None:
            return spatial + self.lin_scene(v.mean(0, keepdim=True))
        scenes = self.lin_scene(scatter(v, frame, dim_size=frames, reduce="mean"))
        return spatial + scenes.index_select(0, frame if rows is None else frame[rows])


def _along_tracks(cell: nn.GRUCell, x: Tensor, alive: list[int], state: Tensor) -> Tensor:
    """The states of ``cell`` along packed tracks. ``nn.GRU`` has a quadratic backward pass on the CPU."""
    states = []
    for inputs in x.split(alive):
        state = cell(inputs, state[: len(inputs)])
        states.append(state)
    return torch.cat(states)


def _require_one_per_node(x: Tensor, **labels: Tensor) -> None:
    for name, label in labels.items():
        if label.shape != (len(x),):
            raise InputError(f"{name} must have one entry for each of the {len(x)} nodes, not {tuple(label.shape)}")
