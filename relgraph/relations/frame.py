"""The relations of one frame, and their forms in other libraries."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch_geometric.data import Data

if TYPE_CHECKING:
    import networkx
    import pandas

EDGES_SHOWN = 2  # for each person
FAINTEST = 0.15


@dataclass(frozen=True)
class Relations:
    """One frame's relation graph. Every two neighbours have an edge in each direction.

    Attributes:
        ids: The identities, ``(N,)``.
        boxes: Their corners, ``(N, 4)``.
        edge_index: The rows of each edge's sender and receiver, ``(2, E)``.
        distance: Each edge's scaled distance (Eq. 1), in a scene whose median box is 100 tall.
        importance: How much each edge's sender matters to its receiver (Eq. 8), from 0 to 1.
        strength: Importance for the eye, from 0 to 1: relative to the strong relations of the last seconds.
        groups: The group of each identity that has one.
    """

    ids: np.ndarray
    boxes: np.ndarray
    edge_index: np.ndarray
    distance: np.ndarray
    importance: np.ndarray
    strength: np.ndarray
    groups: dict[int, int]

    @property
    def edges(self) -> list[tuple[int, int, float]]:
        """What a picture should show: each person's strongest relations as ``(id, other, strength)``, a pair once."""
        order = np.lexsort((-self.strength, self.edge_index[1]))
        receiver = self.edge_index[1, order]
        rank = np.arange(len(order)) - receiver.searchsorted(receiver)
        shown = order[(rank < EDGES_SHOWN) & (self.strength[order] >= FAINTEST)]
        shown = shown[self.strength[shown].argsort()]  # so that a pair's stronger direction comes last, and stays
        pairs = np.sort(self.ids[self.edge_index[:, shown]], axis=0).tolist()
        strengths = dict(zip(zip(*pairs, strict=True), self.strength[shown].tolist(), strict=True))
        return [(person, other, strength) for (person, other), strength in strengths.items()]

    def to_data(self) -> Data:
        """A PyG graph with ``ids``, ``boxes``, ``group`` (0 for none), ``importance``, and D as ``edge_attr``."""
        return Data(
            edge_index=torch.tensor(self.edge_index),
            edge_attr=torch.tensor(self.distance, dtype=torch.float32).unsqueeze(1),
            importance=torch.tensor(self.importance),
            ids=torch.tensor(self.ids),
            boxes=torch.tensor(self.boxes, dtype=torch.float32),
            group=torch.tensor([self.groups.get(person, 0) for person in self.ids.tolist()], dtype=torch.long),
            num_nodes=len(self.ids),
        )

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each edge: how much ``other`` matters to ``id``, and how far away it is."""
        import pandas

        other, person = self.ids[self.edge_index]
        return pandas.DataFrame(
            {"id": person, "other": other, "distance": self.distance, "importance": self.importance}
        )

    def to_networkx(self) -> "networkx.DiGraph":
        """Identities with ``box`` and ``group`` (0 for none), and edges from each to those whom it matters to."""
        import networkx

        graph = networkx.from_pandas_edgelist(self.to_frame(), "other", "id", True, networkx.DiGraph)
        for person, box in zip(self.ids.tolist(), self.boxes.tolist(), strict=True):
            graph.add_node(person, box=tuple(box), group=self.groups.get(person, 0))
        return graph
