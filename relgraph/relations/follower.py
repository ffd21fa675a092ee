"""The relation tracker, made to follow another tracker's identities so that its encoder can be questioned."""

from typing import Any, NamedTuple

import numpy as np
import torch

from relgraph.boxes import to_centres
from relgraph.graph import scaled_distance
from relgraph.nn import ImportanceState, relation_importance
from relgraph.tracking import cues
from relgraph.tracking.detections import Detections
from relgraph.tracking.relation import RelationTracker


class Influence(NamedTuple):
    """Edges as the rows of their senders and receivers among the caller's boxes, with Eq. 1 and Eq. 8."""

    edge_index: np.ndarray
    distance: np.ndarray
    importance: np.ndarray


class Follower(RelationTracker):
    """Takes the given identities as its matches. Those who are missing for a while stay in its graph as hidden."""

    def reset(self) -> None:
        super().reset()
        self.memory: ImportanceState | None = None

    def follow(self, ids: np.ndarray, boxes: np.ndarray, timestamp: float | None = None) -> Influence:
        """Take in one frame, and weigh the edges among the people in it."""
        self.given, self.boxes = ids, boxes
        self.influence = Influence(np.zeros((2, 0), np.int64), np.zeros(0), np.zeros(0, np.float32))
        self.update(boxes, timestamp=timestamp)
        if not len(self.tracks):
            self.memory = None
        return self.influence

    def _columns(self) -> dict[str, Any]:
        return super()._columns() | {"given": 0}

    def _match(self, pairs: cues.Pairs, detections: Detections) -> tuple[np.ndarray, np.ndarray]:
        return np.intersect1d(self.tracks.given, self.given[detections.rows], return_indices=True)[1:]

    def _start(self, detections: Detections, **columns: Any) -> None:
        super()._start(detections, given=self.given[detections.rows], **columns)

    def _judge(self, graph: cues.Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        nodes, edges, edge_cues, ids = map(
            torch.from_numpy, (graph.nodes, graph.edges, graph.edge_cues, self.tracks.given)
        )
        importance, self.memory = relation_importance(self.model.encoder, nodes, edges, edge_cues, ids, self.memory)
        rows = self.tracks.row[graph.edges]
        present = (rows >= 0).all(axis=0)
        ends = torch.from_numpy(to_centres(self.boxes[rows[:, present]]) * self.cues.scale)
        distance = scaled_distance(*ends.mT)
        self.influence = Influence(rows[:, present], distance.numpy(), importance.numpy()[present])
        return super()._judge(graph)
