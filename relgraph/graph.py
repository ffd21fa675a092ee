"""Boxes as a graph: an edge joins two boxes whose scaled distance (Eq. 1) is at most ``d_th``."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from relgraph.errors import InputError

MAX_EDGES = 5_000_000  # In one graph. A frame of 250 people cannot have more than 62,250.
_ALL_PAIRS_UP_TO = 300  # For so few boxes, comparing all pairs is cheaper than searching a grid.
_PAIRS_AT_ONCE = 1 << 17
_CELLS = 1 << 31  # Along each axis of the grid, so that two coordinates fit one int64 key.


def relation_graph(boxes: Tensor, d_th: float = 15, batch: Tensor | None = None) -> Data:
    """The graph of :func:`relation_edges`, with ``boxes``, ``edge_index`` and the distances as ``edge_attr`` (E, 1)."""
    return RelationGraph(d_th).forward(Data(boxes=torch.as_tensor(boxes), batch=batch, num_nodes=len(boxes)))


class RelationGraph(BaseTransform):
    """A transform that gives a ``Data`` or ``Batch`` with ``boxes`` its ``edge_index`` and ``edge_attr``."""

    def __init__(self, d_th: float = 15) -> None:
        self.d_th = d_th

    def forward(self, data: Data) -> Data:
        if "boxes" not in data:
            raise InputError("RelationGraph needs data.boxes, the corners (x1, y1, x2, y2) of each node")
        if isinstance(data, Batch):  # built anew, so that it can be taken apart again
            return Batch.from_data_list([self.forward(graph) for graph in data.to_data_list()])
        data.edge_index, distance = relation_edges(data.boxes, self.d_th, data.batch)
        data.edge_attr = distance.unsqueeze(1)
        data.num_nodes = len(data.boxes)
        return data

    def __repr__(self) -> str:
        return f"{type(self).__name__}(d_th={self.d_th})"


def relation_edges(boxes: Tensor, d_th: float, batch: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Join, in both directions, every two boxes of one graph that are at most ``d_th`` apart.

    Args:
        boxes: Corners ``(x1, y1, x2, y2)`` in pixels, (N, 4). No gradient flows to them.
        d_th: The largest scaled distance that makes an edge.
        batch: The graph of each box, (N,), in any order.

    Returns:
        ``edge_index`` (2, E), sorted by receiver, and the distances (E,) in at least single precision.
    """
    geometry = _centres_and_sizes(boxes)
    count = geometry.size(1)
    if not d_th >= 0:
        raise InputError(f"d_th must be 0 or more, not {d_th}")
    if batch is not None and batch.shape != (count,):
        raise InputError(f"batch must name one graph for each of the {count} boxes, but has shape {tuple(batch.shape)}")
    if count <= _ALL_PAIRS_UP_TO:
        return _edges_among_all_pairs(geometry, d_th, batch)
    graph = geometry.new_zeros(count, dtype=torch.long) if batch is None else batch.unique(return_inverse=True)[1]
    return _edges_on_grid(geometry, d_th, graph)


def _centres_and_sizes(boxes: Tensor) -> Tensor:
    """Checked corners as four rows: x, y, width and height."""
    boxes = torch.as_tensor(boxes).detach()
    if boxes.dtype != torch.float64:
        boxes = boxes.float()
    if boxes.numel() == 0:
        return boxes.new_empty(4, 0)
    if boxes.dim() != 2 or boxes.size(1) != 4:
        raise InputError(f"boxes must have shape (N, 4), not {tuple(boxes.shape)}")
    low, high = boxes.t().contiguous().chunk(2)
    size = high - low
    smallest, largest = size.aminmax()
    if not (smallest.item() > 0 and largest.item() < math.inf):
        row = int(((size > 0) & size.isfinite()).all(0).int().argmin())
        raise InputError(f"box {row} is {boxes[row].tolist()}, but boxes are finite corners with x1 < x2 and y1 < y2")
    return torch.cat([low.add(size, alpha=0.5), size])


def squared_distance(dx: Any, dy: Any, width: Any, height: Any) -> Any:
    """The square of Eq. 1, from two centres' offset and the smaller of their sizes, for tensors or single numbers."""
    return dx * dx / width + dy * dy / height


def scaled_distance(a: Tensor, b: Tensor) -> Tensor:
    """Eq. 1, for x, y, width and height along the first axis. Broadcasts."""
    (centre_a, size_a), (centre_b, size_b) = a.chunk(2), b.chunk(2)
    return squared_distance(*(centre_a - centre_b).unbind(), *torch.minimum(size_a, size_b).unbind()).sqrt_()


def _edges_among_all_pairs(geometry: Tensor, d_th: float, batch: Tensor | None) -> tuple[Tensor, Tensor]:
    distance = scaled_distance(geometry.unsqueeze(2), geometry.unsqueeze(1))
    near = (distance <= d_th).fill_diagonal_(False)
    if batch is not None:
        near &= batch.unsqueeze(1) == batch
    receiver, sender = near.nonzero(as_tuple=True)
    return torch.stack([sender, receiver]), distance[receiver, sender]


def _edges_on_grid(geometry: Tensor, d_th: float, graph: Tensor) -> tuple[Tensor, Tensor]:
    edges, distances = [], []
    edges_per_graph = graph.new_zeros(int(graph.max()) + 1)
    for sender, receiver in _nearby_pairs(geometry, d_th, graph):
        distance = scaled_distance(geometry.index_select(1, receiver), geometry.index_select(1, sender))
        near = ((distance <= d_th) & (sender != receiver)).nonzero().squeeze(1)
        sender, receiver = sender.index_select(0, near), receiver.index_select(0, near)
        edges.append(torch.stack([sender, receiver]))
        distances.append(distance.index_select(0, near))
        edges_per_graph += graph.index_select(0, receiver).bincount(minlength=len(edges_per_graph))
        if edges_per_graph.max() > MAX_EDGES:
            raise InputError(
                f"one graph has over {MAX_EDGES:,} edges at d_th={d_th}: lower d_th, remove duplicate boxes, "
                "or check that the boxes are in pixels and from one frame"
            )
    return torch.cat(edges, dim=1), torch.cat(distances)


def _nearby_pairs(geometry: Tensor, d_th: float, graph: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Senders and receivers that include every edge, in chunks of bounded size.

    By Eq. 1, a box's neighbours lie within ``d_th * sqrt(size)`` of it along each axis. With the boxes sorted by
    graph, grid row and grid column, that window is one run of boxes in each row that it touches.
    """
    centre, size = geometry.double().chunk(2)
    reach = size.sqrt() * d_th * 1.001  # The margin covers rounding in the distance itself.
    cell = reach.median(dim=1, keepdim=True).values.clamp(1e-3, 1e9) / reach.new_tensor([[8], [1]])
    window = torch.stack([centre, centre - reach, centre + reach]) / cell + _CELLS // 2
    (column, row), (left, top), (right, bottom) = window.clamp(0, _CELLS - 1).long()

    rows, row = (graph * _CELLS + row).unique(return_inverse=True)
    cells, order = (row * _CELLS + column).sort()
    box, row = _expand(*_find_runs(rows, graph, top, bottom))
    start, length = _find_runs(cells, row, left.index_select(0, box), right.index_select(0, box))

    chunks = (length.cumsum(0) // _PAIRS_AT_ONCE).unique_consecutive(return_counts=True)[1].tolist()
    for boxes, starts, lengths in zip(box.split(chunks), start.split(chunks), length.split(chunks), strict=True):
        run, position = _expand(starts, lengths)
        yield order.index_select(0, position), boxes.index_select(0, run)


def _find_runs(keys: Tensor, major: Tensor, first: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """The start and length of the runs of sorted ``keys`` from ``(major, first)`` to ``(major, last)``."""
    start = torch.searchsorted(keys, major * _CELLS + first)
    return start, torch.searchsorted(keys, major * _CELLS + last, right=True) - start


def _expand(start: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
    """For every element of the given runs: which run it is in, and its position."""
    run = torch.repeat_interleave(length)
    shift = start + length - length.cumsum(0)
    return run, shift.index_select(0, run) + torch.arange(len(run), device=run.device)
