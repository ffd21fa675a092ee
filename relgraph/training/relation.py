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
from torch_geometric.utils import scatter
from torchvision.ops import box_area, generalized_box_iou_loss

from relgraph.data.sequence import Sequence
from relgraph.data.simulated_embeddings import random_embeddings
from relgraph.errors import InputError
from relgraph.nn.features import NODE, by_name
from relgraph.nn.relation_model import MatchInputs, RelationModel
from relgraph.tracking.relation.engine import Engine
from relgraph.training.episodes import random_episode
from relgraph.training.loop import RESUME_FILE, Objective, fit
from relgraph.training.muon import Muon
from relgraph.training.rollout import Clip, Rollout
from relgraph.training.upgrade import upgrade_state

CLIP_FRAMES = 48
EPISODE_CLIPS = (2, 6)  # at least and at most
POOL_CLIPS = 2400
EPISODES_AT_ONCE = 16
EMBEDDED_SHARE = 0.35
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
    """
    for sequence in sequences:
        if len(np.unique(sequence.scored_truth().frames)) < 2:
            raise InputError(f"{sequence.name}: training needs ground truth in two frames or more")
    weights = np.array(shares or [np.sqrt(len(sequence.frames)) for sequence in sequences])
    objective = RelationObjective(
        model, sequences, weights / weights.sum(), steps, batch_size, learning_rate, fresh_episodes
    )
    upgrade_state(folder / RESUME_FILE, model, _grouped)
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
    ) -> None:
        super().__init__()
        self.model, self.sequences, self.shares = model, sequences, shares
        self.batch_size, self.learning_rate, self.fresh_episodes = batch_size, learning_rate, fresh_episodes
        self.guided_steps, self.least_clips = min(steps // 4, 150), min(max(steps // 4, batch_size), 140)
        self.pool: deque[Clip] = deque(maxlen=POOL_CLIPS)
        self.owed = 0.0  # episodes
        self.steps_done: Tensor
        self.register_buffer("steps_done", torch.tensor(0))

    def optimizers(self) -> list[torch.optim.Optimizer]:
        named = dict(self.model.named_parameters())
        matrices, others = ([named[name] for name in group] for group in _grouped(named))
        return [
            Muon(matrices, self.learning_rate, weight_decay=0.05),
            torch.optim.AdamW(others, self.learning_rate, (0.9, 0.98), weight_decay=0.01, fused=True),
        ]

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
            random_episode(self.sequences[index], CLIP_FRAMES * int(rng.integers(*EPISODE_CLIPS, endpoint=True)), rng)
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
        r = model.encoder(batch.x, batch.edge_index, batch.edge_attr, batch.serial, batch.frame, clip)
        outputs = model.read(r, batch.x, batch.hypotheses)
        # A clip of a dense crowd counts for more than a sparse one, but not in proportion.
        weight = clip.bincount().float().rsqrt()[clip]
        weight /= weight.sum()

        boxes, true_boxes = _corners(outputs.offset), _corners(batch.target)
        wanted = weight * batch.wanted
        earned = _overlap(boxes.detach(), true_boxes) * batch.wanted
        report = functional.binary_cross_entropy_with_logits(
            outputs.logits[:, 0], earned, weight * batch.scored, reduction="sum"
        )

        expected, log_spread = (
            model.expected(outputs.forecast, batch.next_hypotheses),
            model.log_spread(outputs.forecast),
        )
        errors = (batch.next_target - expected) / log_spread.exp()
        misfit = (2 * (errors.square() / 3).log1p() + log_spread + 3).sum(1)  # Student's t with 3 degrees of freedom

        (node, detection), correct = batch.pair_index, batch.pair_correct
        logits = model.match_stages(match_inputs(batch, outputs.forecast))
        pair_weight = weight[node] * batch.pair_weight
        match = [
            functional.binary_cross_entropy_with_logits(
                _among_rivals(stage, node, detection), correct.float(), pair_weight, reduction="sum"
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
        return camera | {
            "box": 3 * (wanted * (1 + hidden_for) * generalized_box_iou_loss(boxes, true_boxes)).sum(),
            "report": 2 * report,
            "recall": functional.binary_cross_entropy_with_logits(outputs.logits[:, 1], batch.recall),
            "next": 0.15 * (weight * batch.next_known * misfit).sum(),
            "match": 2.4 * match[-1] + 0.6 * match[0],
        }


def _grouped(weights: Mapping[str, Tensor]) -> list[list[str]]:
    """The names of the hidden layers' matrices, which Muon trains, and of the other weights."""
    hidden = [name for name, weight in weights.items() if weight.dim() == 2 and len(weight) > 1 and "heads" not in name]
    return [hidden, [name for name in weights if name not in hidden]]


def match_inputs(batch: Batch, forecast: Tensor) -> MatchInputs:
    """What the nodes of some clips met in their next frames."""
    frame, frames = batch.batch * CLIP_FRAMES + batch.frame, batch.frame.new_empty(batch.num_graphs * CLIP_FRAMES + 1)
    detections = batch.frame.new_empty(batch.pair_index.size(1))  # each is in some pair
    pairs = batch.edge_index, batch.edge_attr, detections, batch.pair_index, batch.pair_offsets, batch.pair_attr
    return MatchInputs(forecast, batch.next_hypotheses, batch.next_sizes, frame, frames, *pairs)


def _among_rivals(logits: Tensor, track: Tensor, detection: Tensor, rounds: int = 2) -> Tensor:
    """The log-odds of each pair once rivals for its track and its detection have had their say, by belief propagation.

    Training on these makes the plain log-odds the right gains for an optimal assignment.
    """

    def room(claims: Tensor, index: Tensor) -> Tensor:
        return 1 + (scatter(claims, index).index_select(0, index) - claims).clamp(min=0)

    odds = logits.double().clamp(max=25).exp()
    for_detection = torch.ones_like(odds)
    for _ in range(rounds):
        for_track = room(odds / for_detection, track)
        for_detection = room(odds / for_track, detection)
    return logits - (room(odds / for_detection, track) * for_detection).log().float()


def _corners(offsets: Tensor) -> Tensor:
    half = offsets[:, 2:].clamp(-5, 5).exp() / 2
    return torch.cat([offsets[:, :2] - half, offsets[:, :2] + half], dim=1)


def _overlap(a: Tensor, b: Tensor) -> Tensor:
    shared = (torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])).clamp(min=0).prod(1)
    return shared / (box_area(a) + box_area(b) - shared)
