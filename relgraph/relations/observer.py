"""Relations and groups from any live tracker."""

import copy
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from relgraph.boxes import to_centres
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.graph import scaled_distance
from relgraph.nn import ImportanceState, relation_importance
from relgraph.nn.group_model import GroupModel
from relgraph.nn.relation_model import RelationModel
from relgraph.relations.frame import Relations
from relgraph.relations.groups import LiveGroups
from relgraph.tracking.detections import Detections, as_array
from relgraph.tracking.relation.engine import Candidates, Engine, Observation, Passage, Step
from relgraph.tracking.relation.memory import Memory
from relgraph.tracking.relation.records import COLUMNS
from relgraph.tracking.settings import check_range
from relgraph.tracking.stream import Stream

STRONG = 0.9  # the quantile of importance that is drawn at full strength
SETTLING_SECONDS = 3.0


class RelationObserver:
    """Watches a tracker's output, one frame at a time. Its memory holds only the people of the last few seconds.

    It is the relation tracker's engine with the identities given, so that the encoder can be questioned.

    Args:
        frame_rate: Frames a second.
        image_size: Width and height in pixels, if known.
        d_th: The largest scaled distance of an edge, in a scene whose median box is 100 tall; the model's by default.
        model: The relation model whose encoder is questioned: ``default``, a checkpoint's path, or a model.
        groups: Whether to look for groups.
    """

    def __init__(
        self,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        d_th: float | None = None,
        model: RelationModel | str | Path = "default",
        groups: bool = True,
    ) -> None:
        model = copy.copy(model) if isinstance(model, RelationModel) else RelationModel.load(model)
        if d_th is not None:
            check_range(0, d_th=d_th)
            model.d_th = d_th
        self.frame_rate, self.image_size, self.engine = frame_rate, image_size, Engine(model, device="cpu")
        self.group_model = GroupModel.load() if groups else None
        self.reset()

    def reset(self) -> None:
        """Forget everything, to start on another video."""
        self.stream = Stream(self.frame_rate, self.image_size, 0, COLUMNS)
        self.memory, self.identities = Memory(self.stream, self.engine.model), np.zeros(0, np.int64)
        self.importance_state: ImportanceState | None = None
        self.live_groups = None if self.group_model is None else LiveGroups(self.group_model)
        self.strong = 0.0

    def update(self, ids: Any, boxes: Any, *, scores: Any = None, timestamp: float | None = None) -> Relations:
        """Take in one frame. Call it for every frame, also those with no tracks.

        Args:
            ids: The tracks' identities, ``(N,)``: an array, a tensor or a list.
            boxes: Their corners in pixels, ``(N, 4)``. A box with a NaN or no area takes part in nothing.
            scores: The scores of the detections behind them, if those are at hand.
            timestamp: The frame's time in seconds, for when frames are dropped or uneven.
        """
        found = Detections.of(boxes)
        ids = _identities(ids, len(found))
        frame = self.stream.accept(self.stream.check(found.boxes, scores, timestamp=timestamp))
        assert frame.detections is not None
        given, prediction = ids[frame.detections.rows], self.engine.predict([self.memory], [Passage(frame.seconds)])
        step = self.engine.update(prediction, [Observation(frame.detections)], lambda pairs: self._match(pairs, given))
        earlier = np.append(self.identities, 0)[step.origins]
        self.identities = np.where(step.origins < 0, np.append(given, 0)[step.matches], earlier)

        edge_index, importance = step.tracks["row"][step.inputs.edge_index], self._importance(step)
        present = (edge_index >= 0).all(axis=0)  # those who are missing for a while stay in the graph as hidden
        edge_index, importance = edge_index[:, present], importance[present]
        ends = torch.from_numpy(to_centres(found.boxes[edge_index]) * step.scenes["scale"][0])
        groups = self.live_groups.update(given, frame.detections.boxes, frame.time) if self.live_groups else {}
        distance, strength = scaled_distance(*ends.mT).numpy(), self._strength(importance)
        return Relations(ids, found.boxes, edge_index, distance, importance, strength, groups)

    def replay(self, tracks: BoxTable, clock: Callable[[int], Any] | None = None) -> Iterator[tuple[int, Relations]]:
        """Start afresh, and yield the number and the relations of each frame that has tracks.

        ``clock`` gives a frame's time in seconds, as :meth:`Sequence.seconds` does, if the frames are uneven.
        """
        self.reset()
        frames = np.unique(tracks.frames).tolist()
        for frame, seen in zip(frames, tracks.by_frame(frames), strict=True):
            seconds = float(clock(frame)) if clock else frame / self.frame_rate
            yield frame, self.update(seen.ids, seen.boxes, timestamp=seconds)

    def _match(self, candidates: Candidates, given: np.ndarray) -> np.ndarray:
        _, tracks, detections = np.intersect1d(self.identities, given, return_indices=True)
        partners = np.full(len(candidates.tracks), -1)
        partners[tracks] = detections
        return partners

    @torch.inference_mode()
    def _importance(self, step: Step) -> np.ndarray:
        graph, ids = step.graph, torch.from_numpy(self.identities)
        importance, self.importance_state = relation_importance(
            self.engine.model.encoder, graph.x, graph.edge_index, graph.edge_attr, ids, self.importance_state
        )
        return importance.numpy()

    def _strength(self, importance: np.ndarray) -> np.ndarray:
        """Importance spans orders of magnitude, and its level is the model's own, so show its relative root."""
        if importance.any():
            rate = min(1 / (SETTLING_SECONDS * self.frame_rate), 1) if self.strong else 1
            self.strong += rate * (float(np.quantile(importance, STRONG)) - self.strong)
        return np.sqrt(importance / max(self.strong, 1e-12)).clip(0, 1)


def _identities(values: Any, count: int) -> np.ndarray:
    ids = as_array(values, "ids").ravel()
    if len(ids) != count:
        raise InputError(f"{count} boxes but {len(ids)} ids")
    if not ((ids == ids.round()) & (np.abs(ids) < 2**53)).all():
        raise InputError("ids must be whole numbers below 2^53")
    distinct, counts = np.unique(ids, return_counts=True)
    if len(distinct) < count:
        raise InputError(f"id {distinct[counts.argmax()]:.0f} occurs twice in one frame; leave out unconfirmed tracks")
    return ids.astype(np.int64)
