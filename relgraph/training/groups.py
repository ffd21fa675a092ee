"""Training the group model on labelled scenes and simulated ones, each seen again in many ways."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, pad

from relgraph.data.sequence import Sequence
from relgraph.errors import InputError
from relgraph.nn.features import by_name
from relgraph.nn.group_model import HISTORY, RULE_UNIT, GroupModel, both_ways
from relgraph.tracking.settings import check_range
from relgraph.training.camera_simulation import Camera
from relgraph.training.group_clips import Clip, join, record
from relgraph.training.group_scenes import Source, labelled_source, simulated_source
from relgraph.training.loop import Objective, fit

log = logging.getLogger(__name__)

BLIND = 0.75  # the share of batches seen without embeddings, which would otherwise learn the scenes by heart
NOISE = 0.4  # on the features, to the same end
LESS_NOISE = {"view": 0.1, "crowding": 0.1, "rule": 0.1}  # on those that no other feature can stand in for
# Of companions against strangers. They balance precision and recall on scenes left out, whose labels differ in kind.
DRAWN_WEIGHT, FILMED_WEIGHT = 1.5, 0.6
ATTEMPTS = 100  # at a clip with an encounter


class GroupObjective(Objective):
    """Asks of every encounter whether it is between companions: at each of its moments, and with hindsight."""

    def __init__(self, model: GroupModel, clips: list[Clip], batch_size: int = 1, learning_rate: float = 0.01) -> None:
        super().__init__()
        self.model, self.clips, self.batch_size, self.learning_rate = model, clips, batch_size, learning_rate

    def batch(self, rng: np.random.Generator) -> Clip:
        clip = join(self.clips[index] for index in rng.integers(len(self.clips), size=self.batch_size))
        history = torch.tensor([LESS_NOISE.get(name, NOISE) for name, size in HISTORY.items() for _ in range(size)])
        noise: dict[str, Any] = {"pair_features": NOISE, "live_history": history, "history": history}
        return clip._replace(**{name: torch.normal(getattr(clip, name), size) for name, size in noise.items()})

    def forward(self, batch: Clip) -> dict[str, Tensor]:
        def loss(logits: Tensor, encounters: Tensor | slice, weight: Tensor | float) -> Tensor:
            companions = batch.companions[encounters]
            # A large group has many pairs, mostly far apart, which would otherwise set the standard for all.
            weights = weight * torch.where(companions > 0, batch.weight[encounters] * companions.rsqrt(), 1)
            return binary_cross_entropy_with_logits(logits, companions.sign(), weights, reduction="sum") / 100

        live, final = encounter_logits(self.model, batch)
        lengths = batch.encounter.bincount()[batch.encounter]
        return {
            "hindsight": loss(final, slice(None), 1),
            "live": loss(live, batch.encounter, 0.5 / lengths),
        }

    def optimizers(self) -> list[torch.optim.Optimizer]:
        layers = [weight for weight in self.model.parameters() if weight is not self.model.shortcut]
        groups = [{"params": layers, "weight_decay": 0.4}, {"params": [self.model.shortcut], "weight_decay": 0}]
        return [torch.optim.AdamW(groups, self.learning_rate, fused=True)]


def encounter_logits(model: GroupModel, clip: Clip) -> tuple[Tensor, Tensor]:
    """The log-odds that a live scorer would give each pair, and that hindsight gives each encounter."""
    if model.training and torch.rand(()) < BLIND:
        r = clip.person_features.new_zeros(len(clip.ids), model.channels)
    else:
        r = model.encoder(clip.person_features, *both_ways(clip.pairs, clip.pair_features), clip.ids, clip.moments)
        r = dropout(r, 0.3, model.training)
    totals = pad(model.evidence(r, clip.pairs, clip.pair_features).double().cumsum(0), (0, 0, 1, 0))
    before = torch.arange(1, len(totals), device=r.device) - clip.elapsed
    means = (totals[1:] - totals.index_select(0, before)).float() / clip.elapsed.unsqueeze(1)
    final = clip.encounter.bincount().cumsum(0) - 1
    return model.logits(means, clip.live_history), model.logits(means[final], clip.history)


def draw_clip(source: Source, rng: np.random.Generator, name: str = "the scene", weight: float = 1) -> Clip:
    """The first of the source's scenes that has an encounter."""
    for _ in range(ATTEMPTS):
        scene = source(rng)
        if len(scene.tracks) and len((clip := record(scene.tracks, scene.frame_rate, scene.groups, weight)).companions):
            return clip
    raise InputError(f"no two people come near each other in {name}: leave it out with data.hold_out")


def train_groups(
    sequences: list[Sequence],
    folder: Path,
    shares: list[float] | None = None,
    *,
    steps: int,
    batch_size: int,
    learning_rate: float,
    clips: int,
    simulated: float,
    drawn: list[str],
    camera: Mapping[str, float],
    seed: int = 0,
    trainer: Mapping[str, Any] | None = None,
) -> Path:
    """Train a group model, and return the path of its checkpoint in ``folder``.

    Args:
        sequences: Ground truth, each with a ``groups.txt`` in its folder.
        folder: Where the weights, the log and the state to resume from are kept.
        shares: Of the real clips, for each sequence; equal by default.
        steps: How many batches to train on.
        batch_size: The clips in each.
        learning_rate: Its peak.
        clips: How many are made, before the first step.
        simulated: The share of them that show simulated parties.
        drawn: The names of the sequences whose boxes were drawn through ``camera``, and can be filmed through others.
        camera: The arguments of that :class:`Camera`.
        seed: Fixes the clips, the first weights and the batches.
        trainer: Arguments for ``lightning.Trainer``.
    """
    check_range(1, **{"train.clips": clips})
    check_range(0, 1, **{"train.simulated": simulated})
    check_range(0.1, **{f"train.camera.{name}": value for name, value in camera.items()})
    if not isinstance(drawn, list):
        raise InputError(f"train.drawn must be a list of names, as in [name,name], not {drawn!r}")
    sources = [
        (each.name, labelled_source(each, Camera(**camera) if each.name in drawn else None)) for each in sequences
    ]
    real = np.array(shares or [1] * len(sequences), float)
    ends = np.rint(clips * np.cumsum([0, *(1 - simulated) * real / real.sum(), simulated])).astype(int)
    log.info("making %d clips", clips)
    weights = dict.fromkeys([*drawn, "simulation"], DRAWN_WEIGHT)
    pool = [
        draw_clip(source, np.random.default_rng([seed, number, *name.encode()]), name, weights.get(name, FILMED_WEIGHT))
        for (name, source), count in zip([*sources, ("simulation", simulated_source)], np.diff(ends), strict=True)
        for number in range(count)
    ]
    torch.manual_seed(seed)
    model = GroupModel()
    by_name(model.shortcut.data, HISTORY)["rule"].fill_(RULE_UNIT / 2)  # it starts out as the rule, with some doubt
    fit(GroupObjective(model, pool, batch_size, learning_rate), steps, folder, seed, trainer)
    model.save(path := folder / "groups.safetensors")
    return path
