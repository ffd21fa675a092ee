"""Tracking by relations: boxes in, tracks out."""

from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data

from relgraph.nn.relation_model import RelationModel
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.relation.engine import Engine
from relgraph.tracking.relation.frames import track_frames
from relgraph.tracking.relation.memory import Memory, load_memories, save_memories
from relgraph.tracking.relation.records import COLUMNS
from relgraph.tracking.result import Tracks
from relgraph.tracking.scores import MIN_SCORE
from relgraph.tracking.stream import Frame


class RelationTracker(OnlineTracker):
    """An online tracker for any detector's boxes, which follows hidden objects by their relations to the others.

    Args:
        frame_rate: Frames a second.
        image_size: Width and height in pixels. Optional; it tells the tracker who has left the picture.
        model: ``default``, ``no_edges``, a checkpoint's path, or a model, which trackers may share.
        report_threshold: How sure a box must be to be reported. Its score, as odds, must exceed this times the
            detector's estimated recall. At 1 that is a score of 0.23 for a weak detector and 0.47 for a strong one.
        debut_threshold: The same for a track that has not been reported before.
        match_threshold: The log-odds that a match must exceed.
        patience: For how many seconds at most a hidden object is waited for.
        min_score: Boxes whose score, as a probability, is under this are ignored.
        device: Where the network runs. By default on the CPU, or on a GPU for a frame with hundreds of tracks.
    """

    uses_images = True

    def __init__(
        self,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        model: RelationModel | str | Path = "default",
        report_threshold: float = 1.0,
        debut_threshold: float = 1.5,
        match_threshold: float = -0.5,
        patience: float = 4.0,
        min_score: float = MIN_SCORE,
        device: str | torch.device | None = None,
    ) -> None:
        self.engine = Engine(model, device, report_threshold, debut_threshold, match_threshold, patience)
        self.model = self.engine.model
        super().__init__(frame_rate, image_size, min_score)

    def reset(self) -> None:
        super().reset()
        self.memory = Memory(self.stream, self.model)

    @property
    def graph(self) -> Data:
        """The last step's graph: ``x``, ``edge_index``, ``edge_attr``, ``ids``, ``boxes`` and the embeddings ``r``."""
        return self.memory.graph()

    def save_state(self, path: str | Path) -> None:
        save_memories(path, type(self).__name__, self.model, {None: self.memory})

    def load_state(self, path: str | Path) -> None:
        (self.memory,) = load_memories(path, type(self).__name__, self.model, self.stream).values()
        self.stream = self.memory.stream

    def _columns(self) -> dict[str, Any]:
        return COLUMNS

    def _step(self, frame: Frame) -> Tracks:
        return track_frames(self.engine, [self.memory], [frame])[0]
