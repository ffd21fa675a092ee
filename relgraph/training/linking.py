"""Training the link model on the tracks that several trackers make of random episodes."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch, Data

from relgraph.data.sequence import Sequence
from relgraph.data.simulated_embeddings import random_embeddings
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.nn.link_model import LinkModel
from relgraph.nn.relation_model import RelationModel
from relgraph.nn.rivals import among_rivals
from relgraph.tracking.frame_to_frame import HungarianTracker
from relgraph.tracking.linking.filling import describe_boxes, fill
from relgraph.tracking.linking.graph import piece_graph
from relgraph.tracking.linking.guesses import Guesses
from relgraph.tracking.linking.joining import Joins, join
from relgraph.tracking.linking.pieces import cut
from relgraph.tracking.linking.recording import Recording
from relgraph.tracking.relation.multi import MultiStreamTracker
from relgraph.tracking.run import follow_together, track_sequence
from relgraph.tracking.sort import SortTracker
from relgraph.training.box_losses import box_losses
from relgraph.training.episodes import episode_shares, random_episode
from relgraph.training.link_labels import Labeller
from relgraph.training.loop import Objective, fit
from relgraph.training.muon import muon_and_adam

EPISODE_FRAMES = (100, 400)
EPISODES_AT_ONCE, POOL_EPISODES = 16, 3000
BOXES = 300  # of an episode, in a batch. Four times as many are kept.
EMBEDDED_SHARE = 0.25


def train_linker(
    sequences: list[Sequence],
    folder: Path,
    tracker_model: RelationModel,
    shares: list[float] | None = None,
    edges: bool = True,
    steps: int = 4000,
    batch_size: int = 8,
    learning_rate: float = 4e-3,
    fresh_episodes: float = 0.33,
    seed: int = 0,
    trainer: Mapping[str, Any] | None = None,
) -> Path:
    """Train a link model, with or without ``edges`` between neighbours, and return the path of its checkpoint.

    The arguments are those of :func:`~relgraph.training.relation.train_relation`, but a batch counts episodes.
    ``tracker_model`` is that of the relation tracker, which tracks each episode, as does one classic tracker.
    """
    model = LinkModel(edges=edges)
    objective = LinkObjective(
        model, tracker_model, sequences, episode_shares(sequences, shares), batch_size, learning_rate, fresh_episodes
    )
    fit(objective, steps, folder, seed, trainer)
    path = folder / "linker.safetensors"
    model.cpu().eval().save(path)
    return path


class LinkObjective(Objective):
    """Links among the pieces of tracks, and the boxes of the tracks that the model in training joins them to."""

    def __init__(
        self,
        model: LinkModel,
        tracker_model: RelationModel,
        sequences: list[Sequence],
        shares: np.ndarray,
        batch_size: int,
        learning_rate: float,
        fresh_episodes: float,
    ) -> None:
        super().__init__()
        self.model, self.trackers = model, MultiStreamTracker(model=tracker_model, device="cpu")
        self.sequences, self.shares = sequences, shares
        self.batch_size, self.learning_rate, self.fresh_episodes = batch_size, learning_rate, fresh_episodes
        self.pool: deque[tuple[Data, dict[str, Tensor]]] = deque(maxlen=POOL_EPISODES)
        self.owed = 0.0  # episodes

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return muon_and_adam(self.model, self.learning_rate)

    def batch(self, rng: np.random.Generator) -> tuple[Batch, dict[str, Tensor]]:
        self.owed += self.fresh_episodes
        together = min(EPISODES_AT_ONCE, 2 * self.batch_size)
        for _ in range(20):
            if self.owed < together and len(self.pool) >= self.batch_size * together // 2:
                break
            self.owed = max(self.owed - together, 0)
            self._track(together, rng)
        if not self.pool:
            raise InputError("the training sequences hold too few objects that stay for more than a frame")
        graphs, boxes = zip(
            *(self.pool[row] for row in rng.integers(len(self.pool), size=self.batch_size)), strict=True
        )
        rows = torch.from_numpy(rng.integers(4 * BOXES, size=BOXES))
        return Batch.from_data_list(graphs), {
            name: torch.cat([each[name][rows] for each in boxes]) for name in boxes[0]
        }

    def forward(self, batch: tuple[Batch, dict[str, Tensor]]) -> dict[str, Tensor]:
        graph, boxes = batch
        # An episode with many pieces counts for more than one with few, but not in proportion.
        episode = graph.batch[graph.link_index[0]]
        weight = graph.link_weight * (graph.ptr.diff() + 20).rsqrt()[episode] / (10 * graph.num_graphs)
        links = [
            functional.binary_cross_entropy_with_logits(
                among_rivals(stage, graph.link_index), graph.link_correct.float(), weight, reduction="sum"
            )
            for stage in self.model.link_stages(graph)
        ]
        offsets, logits = self.model.refine(boxes["x"].float(), boxes["hypotheses"].float())
        weight = torch.full_like(boxes["recall"], 1 / len(offsets))
        return {"link": links[-1] + 0.2 * sum(links[:-1])} | box_losses(offsets, logits, boxes, weight)

    def _track(self, count: int, rng: np.random.Generator) -> None:
        drawn = (
            random_episode(self.sequences[index], int(rng.integers(*EPISODE_FRAMES)), rng)
            for index in rng.choice(len(self.sequences), count, p=self.shares)
        )
        episodes = [
            replace(each, name=str(place)) for place, each in enumerate(drawn) if each.detections and each.truth
        ]
        tables: dict[str, list[BoxTable]] = {each.name: [] for each in episodes}
        self.trackers.reset()
        for name, number, found in follow_together(self.trackers, episodes, quiet=True):
            tables[name].append(found.table(number))
        for episode in episodes:
            for tracks in (BoxTable.concatenate(tables[episode.name]), *_classic_tracks(episode, rng)):
                if tracks.visibility.any() and (example := self._example(episode, _as_others_write(tracks, rng), rng)):
                    self.pool.append(example)

    @torch.no_grad()
    def _example(
        self, episode: Sequence, tracks: BoxTable, rng: np.random.Generator
    ) -> tuple[Data, dict[str, Tensor]] | None:
        assert episode.truth is not None
        recording, labeller = (
            Recording.of(tracks, np.flatnonzero(tracks.visibility), episode.frame_rate),
            Labeller(episode.truth, len(episode.frames)),
        )
        trails, looks = recording.trails(slice(None)), None
        if rng.random() < EMBEDDED_SHARE:
            rows = np.flatnonzero(trails.steps % max(round(trails.rate / rng.uniform(2, 10)), 1) == 0)
            looks = rows, random_embeddings(tracks[recording.rows[rows]], episode.truth, episode.frame_rate, rng)
        pieces = cut(trails)
        graph = piece_graph(trails, pieces, recording.classes[trails.tracks], looks, self.model.edges)
        if not len(graph.link_attr):
            log_odds = np.zeros(0)
        else:
            log_odds = self.model.link_stages(graph.clone().to(self.model.link.weight.device))[-1].cpu().numpy()
        links = graph.link_index.numpy()
        graph.update(labeller.links(trails, recording.frames_of(trails.steps), pieces, links))

        joins = Joins(pieces.tails, pieces.tails[links[0]], pieces.heads[links[1]], log_odds)
        recording = recording.regrouped(join(recording, [joins], -1))
        guesses = Guesses(recording, np.flatnonzero(tracks.visibility == 0))
        filled = fill(recording.trails(slice(None)), recording.rows, guesses, recording.span)
        x, hypotheses = describe_boxes(filled)
        boxes = {"x": x.astype(np.float16), "hypotheses": hypotheses.clip(-50, 50).astype(np.float16)}
        boxes |= labeller.boxes_of(filled, recording.frames_of(filled.trails.steps))
        rows = rng.integers(len(x), size=4 * BOXES)
        return graph, {name: torch.from_numpy(values[rows]) for name, values in boxes.items()}


def _classic_tracks(episode: Sequence, rng: np.random.Generator) -> list[BoxTable]:
    """At times none, or else the tracks of SORT or of plain matching, with random settings."""
    if rng.random() < 0.4:
        return []
    kind, least = SortTracker if rng.random() < 0.8 else HungarianTracker, rng.uniform(0.15, 0.55)
    tracker = kind(episode.frame_rate, None, least, least + rng.uniform(0, 0.3), rng.uniform(0.2, 2.5))
    tracker.stream.quiet = True
    return [track_sequence(tracker, episode)]


def _as_others_write(tracks: BoxTable, rng: np.random.Generator) -> BoxTable:
    """Many trackers write no scores, and many give an object a new identity after a gap."""
    if rng.random() < 0.25:
        tracks = tracks[np.lexsort((tracks.frames, tracks.ids))]
        seen, returns = np.flatnonzero(tracks.visibility), np.zeros(len(tracks), bool)
        returns[seen[1:]] = np.diff(tracks.frames[seen]) > rng.uniform(1, 15)
        tracks = replace(tracks, ids=tracks.ids + returns.cumsum())
    return replace(tracks, scores=np.ones(len(tracks))) if rng.random() < 0.15 else tracks
