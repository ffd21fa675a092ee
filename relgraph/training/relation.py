"""Training the relation tracker on its own tracks.

A pool holds labelled clips. The first come from detections linked by the ground truth. After that the model in
training tracks a fresh episode every few steps, whose clips push out the oldest, so it learns from its own mistakes.
"""

from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch

from relgraph.data.sequence import Sequence
from relgraph.data.simulated_embeddings import random_embeddings
from relgraph.errors import InputError
from relgraph.nn.features import NODE, by_name
from relgraph.nn.relation_model import MatchInputs, RelationModel
from relgraph.nn.rivals import among_rivals
from relgraph.tracking.relation.engine import Engine
from relgraph.tracking.settings import check_range
from relgraph.training.box_losses import box_losses
from relgraph.training.episodes import episode_shares, random_episode
from relgraph.training.loop import RESUME_FILE, Objective, fit
from relgraph.training.muon import muon_and_adam
from relgraph.training.rollout import Clip, Rollout
from relgraph.training.upgrade import upgrade_state

CLIP_FRAMES = 48
EPISODE_CLIPS = (2, 6)  # at least and at most
POOL_CLIPS = 2400
EPISODES_AT_ONCE = 16
EMBEDDED_SHARE = 0.35
AFRESH_SHARE = 0.15  # of clips, that start from zeros and not from the recurrent state of their rollout
WORTHWHILE = 0.1  # the overlap that a motion of the camera must gain to be right


def train_relation(
    sequences: list[Sequence],
    folder: Path,
    model: RelationModel,
    shares: list[float] | None = None,
    steps: int = 18000,
    batch_size: int = 4,
    learning_rate: float = 4e-3,
    fresh_episodes: float = 0.16,
    seed: int = 0,
    trainer: Mapping[str, Any] | None = None,
    mishaps: float = 0,
) -> Path:
    """Train a relation model in place, and return the path of its checkpoint.

    Args:
        sequences: Sequences with ground truth. Detectors are simulated, besides any real detections.
        folder: The run's folder.
        model: The model, new or trained.
        shares: How often each sequence is drawn; by default in proportion to the square root of its length.
        steps: The number of batches.
        batch_size: Clips in a batch.
        learning_rate: The peak rate.
        fresh_episodes: How many episodes the tracker runs for each step.
        seed: Fixes the episodes and the batches.
        trainer: Arguments for ``lightning.Trainer``.
        mishaps: The share of episodes that have one.
    """
    check_range(0, 1, **{"train.mishaps": mishaps})
    objective = RelationObjective(
        model, sequences, episode_shares(sequences, shares), steps, batch_size, learning_rate, fresh_episodes, mishaps
    )
    upgrade_state(folder / RESUME_FILE, model)
    fit(objective, steps, folder, seed, trainer)
    path = folder / "model.safetensors"
    model.cpu().eval().save(path)
    return path


class RelationObjective(Objective):
    """Boxes, reports and matches on clips from the pool."""

    def __init__(
        self,
        model: RelationModel,
        sequences: list[Sequence],
        shares: np.ndarray,
        steps: int,
        batch_size: int,
        learning_rate: float,
        fresh_episodes: float,
        mishaps: float = 0,
    ) -> None:
        super().__init__()
        self.model, self.sequences, self.shares, self.mishaps = model, sequences, shares, mishaps
        self.batch_size, self.learning_rate, self.fresh_episodes = batch_size, learning_rate, fresh_episodes
        self.guided_steps, self.least_clips = min(steps // 4, 150), min(max(steps // 4, batch_size), 140)
        self.pool: deque[Clip] = deque(maxlen=POOL_CLIPS)
        self.owed = 0.0  # episodes
        self.steps_done: Tensor
        self.register_buffer("steps_done", torch.tensor(0))

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return muon_and_adam(self.model, self.learning_rate)

    def batch(self, rng: np.random.Generator) -> Batch:
        self.owed += self.fresh_episodes
        if self.owed >= (together := min(EPISODES_AT_ONCE, max(self.least_clips // 8, 1))):
            self._roll_out(int(self.owed), rng)
            self.owed %= 1
        for _ in range(20 * self.least_clips // together):
            if len(self.pool) >= self.least_clips:
                rows = rng.integers(len(self.pool), size=self.batch_size)
                return Batch.from_data_list([self.pool[row] for row in rows])
            self._roll_out(together, rng)
        raise InputError("the training sequences hold too few objects that stay for more than a frame")

    def _roll_out(self, count: int, rng: np.random.Generator) -> None:
        episodes = [
            random_episode(
                self.sequences[index], CLIP_FRAMES * int(rng.integers(*EPISODE_CLIPS, endpoint=True)), rng, self.mishaps
            )
            for index in rng.choice(len(self.sequences), count, p=self.shares)
        ]
        embeddings = [
            random_embeddings(each.detections, each.truth, each.frame_rate, rng)
            if each.detections and each.truth and rng.random() < EMBEDDED_SHARE
            else None
            for each in episodes
        ]
        engine = Engine(self.model, self.steps_done.device)
        clips = Rollout(episodes, engine, int(self.steps_done) < self.guided_steps, embeddings).clips(CLIP_FRAMES)
        self.pool += (clip.thinned(rng) for clip in clips)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        self.steps_done += 1
        model, clip = self.model, batch.batch
        before = batch.x.new_zeros(len(clip), 2 * model.channels)
        before[batch.frame == 0] = batch.state
        before *= (torch.rand(batch.num_graphs, 1, device=clip.device) > AFRESH_SHARE)[clip]
        r = model.encoder(
            batch.x, batch.edge_index, batch.edge_attr, batch.serial, batch.frame, clip, before.chunk(2, dim=1)
        )
        outputs = model.read(r, batch.x, batch.hypotheses)
        # A clip of a dense crowd counts for more than a sparse one, but not in proportion.
        weight = clip.bincount().float().rsqrt()[clip]
        weight /= weight.sum()

        expected, log_spread = (
            model.expected(outputs.forecast, batch.next_hypotheses),
            model.log_spread(outputs.forecast),
        )
        errors = (batch.next_target - expected) / log_spread.exp()
        misfit = (2 * (errors.square() / 3).log1p() + log_spread + 3).sum(1)  # Student's t with 3 degrees of freedom

        node, correct = batch.pair_index[0], batch.pair_correct
        logits = model.match_stages(match_inputs(batch, outputs.forecast))
        pair_weight = weight[node] * batch.pair_weight
        match = [
            functional.binary_cross_entropy_with_logits(
                among_rivals(stage, batch.pair_index), correct.float(), pair_weight, reduction="sum"
            )
            for stage in logits
        ]
        camera = {}
        if model.scene:
            margin = batch.camera_gain - WORTHWHILE
            errors = functional.binary_cross_entropy_with_logits(
                model.camera_log_odds(batch.camera_attr), (margin > 0).float(), margin.abs(), reduction="sum"
            )
            camera["camera"] = errors / 20
        hidden_for = by_name(batch.x, NODE)["gap"].squeeze(1)  # hidden objects are few, and the hardest to place
        losses = box_losses(outputs.offset, outputs.logits, batch, weight, 1 + hidden_for)
        return (
            losses
            | camera
            | {
                "next": 0.15 * (weight * batch.next_known * misfit).sum(),
                "match": 2.4 * match[-1] + 0.6 * match[0],
            }
        )


def match_inputs(batch: Batch, forecast: Tensor) -> MatchInputs:
    """What the nodes of some clips met in their next frames."""
    frame, frames = batch.batch * CLIP_FRAMES + batch.frame, batch.frame.new_empty(batch.num_graphs * CLIP_FRAMES + 1)
    detections = batch.frame.new_empty(batch.pair_index.size(1))  # each is in some pair
    pairs = batch.edge_index, batch.edge_attr, detections, batch.pair_index, batch.pair_offsets, batch.pair_attr
    return MatchInputs(forecast, batch.next_hypotheses, batch.next_sizes, frame, frames, *pairs)
