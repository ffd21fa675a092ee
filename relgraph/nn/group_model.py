"""Who walks with whom: a small relation encoder, and a head that weighs each pair's whole encounter."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from relgraph.checkpoint import Contents, load_model, save_model, shipped
from relgraph.nn.encoder import RelationEncoder

PERSON_FEATURES, PAIR_FEATURES, HISTORY_FEATURES = 6, 13, 18


class GroupModel(nn.Module):
    """Every moment that two people spend near each other yields evidence, and the mean of it is scored.

    Args:
        channels: The width of the embeddings and of the evidence.
    """

    def __init__(self, channels: int = 16) -> None:
        super().__init__()
        self.channels = channels
        self.encoder = RelationEncoder(PERSON_FEATURES, channels, PAIR_FEATURES)
        self.evidence_head = _perceptron(2 * channels + PAIR_FEATURES, 3 * channels, channels)
        self.companion_head = _perceptron(channels + HISTORY_FEATURES, 3 * channels, 1)

    def evidence(self, r: Tensor, pairs: Tensor, pair_features: Tensor) -> Tensor:
        """What one moment says about each of the pairs (2, P) of rows of ``r``, whichever way round they are."""
        one, other = r.index_select(0, pairs[0]), r.index_select(0, pairs[1])
        return self.evidence_head(torch.cat([one + other, (one - other).abs(), pair_features], dim=1))

    def logits(self, mean_evidence: Tensor, history: Tensor) -> Tensor:
        """The log-odds that each encounter is between companions."""
        return 3 * self.companion_head(torch.cat([mean_evidence, history], dim=1)).float().squeeze(1)

    def save(self, path: str | Path) -> None:
        """Write a checkpoint."""
        save_model(path, "group model", self, {"channels": self.channels})

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        """Load a checkpoint, by default the shipped one."""
        return load_model(path or shipped("groups"), "group model", cls, _migrate)


def _migrate(tensors: dict[str, Tensor], settings: dict[str, Any]) -> Contents:
    """Format 1 had other names for the heads."""
    return {
        name.replace("witness.", "evidence_head.").replace("jury.", "companion_head."): tensor
        for name, tensor in tensors.items()
    }, settings


def both_ways(pairs: Tensor, pair_features: Tensor) -> tuple[Tensor, Tensor]:
    """Pairs as the encoder's edges and edge features."""
    return torch.cat([pairs, pairs.flip(0)], dim=1), pair_features.repeat(2, 1)


def _perceptron(in_channels: int, hidden_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(in_channels, hidden_channels), nn.SiLU(), nn.Linear(hidden_channels, out_channels))
