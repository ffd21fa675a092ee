"""Who walks with whom: a small relation encoder, and a head that weighs each pair's whole encounter."""

from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from relgraph.checkpoint import Contents, load_model, save_model, shipped
from relgraph.errors import InputError
from relgraph.nn.encoder import RelationEncoder
from relgraph.nn.features import Features, by_name, width

PERSON_FEATURES, PAIR_FEATURES = 6, 13
HISTORY: Features = {  # of a whole encounter. A checkpoint stores these names, and features are only ever added
    "length": 1,
    "arrival": 3,  # how long both were in view before they met, between their arrivals, and from the start
    "continuity": 1,  # the share of its moments in which they were near
    "share_so_far": 1,  # of the time in which either was in view
    "motion": 5,  # the means of their distance, of three measures of its change, and of their speed
    "view": 2,  # the camera's foreshortening, and the boxes' jitter
    "hindsight": 1,  # whether the next two are known
    "departure": 3,  # as the arrival, backwards from the end
    "share": 1,
    "rule": 1,  # the soft rule's log-odds: the least of its margins
    "crowding": 1,  # the scene's mean number of neighbours
    "rule_margins": 4,
    "formation": 3,  # the mean offset across and down the image, and the ratio of the heights
    "looseness": 3,  # their standard deviations
    "paces": 6,  # how alike the two move, and whether in file or abreast
    "surroundings": 6,  # how the pair stands among its neighbours
    "synchrony": 2,  # how much their paces change, and the correlation of those changes
    "nearness": 1,  # their height against the scene's mean
    "other_meetings": 2,  # with hindsight: how long the pair's other encounters were, and how much farther apart
}
RULE_UNIT = 8  # log-odds
FIRST_HISTORY = dict(takewhile(lambda feature: feature[0] != "rule", HISTORY.items()))  # before names were stored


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
        self.companion_head = _perceptron(channels + width(HISTORY), 3 * channels, 1)
        self.shortcut = nn.Parameter(torch.zeros(width(HISTORY)))

    def evidence(self, r: Tensor, pairs: Tensor, pair_features: Tensor) -> Tensor:
        """What one moment says about each of the pairs (2, P) of rows of ``r``, whichever way round they are."""
        one, other = r.index_select(0, pairs[0]), r.index_select(0, pairs[1])
        return self.evidence_head(torch.cat([one + other, (one - other).abs(), pair_features], dim=1))

    def logits(self, mean_evidence: Tensor, history: Tensor) -> Tensor:
        """The log-odds that each encounter is between companions."""
        head = self.companion_head(torch.cat([mean_evidence, history], dim=1)).float().squeeze(1)
        return 3 * head + (history * self.shortcut).sum(1)

    def save(self, path: str | Path) -> None:
        """Write a checkpoint."""
        save_model(path, "group model", self, {"channels": self.channels, "features": HISTORY})

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        """Load a checkpoint, by default the shipped one."""
        return load_model(path or shipped("groups"), "group model", cls, _migrate)


def _migrate(tensors: dict[str, Tensor], settings: dict[str, Any]) -> Contents:
    """Weights gain zero columns for the features that they never saw. Format 1 had other names for the heads."""
    tensors = {
        name.replace("witness.", "evidence_head.").replace("jury.", "companion_head."): tensor
        for name, tensor in tensors.items()
    }
    features = settings.pop("features", FIRST_HISTORY)
    if unknown := [name for name, columns in features.items() if HISTORY.get(name) != columns]:
        raise InputError(f"the group model was trained with the feature {unknown[0]}, which this release lacks")
    for name in tensors.keys() & {"companion_head.0.weight", "shortcut"}:
        evidence, known = tensors[name].tensor_split([-width(features)], dim=-1)
        columns = by_name(known, features)
        filled = (columns.get(key, known.new_zeros(*known.shape[:-1], size)) for key, size in HISTORY.items())
        tensors[name] = torch.cat([evidence, *filled], dim=-1)
    return tensors if "shortcut" in tensors else _average_with_rule(tensors), settings


def _average_with_rule(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A model without a shortcut was averaged with the rule and lowered in crowds, which a shortcut does exactly."""
    shortcut = torch.zeros(width(HISTORY))
    columns = by_name(shortcut, HISTORY)
    columns["rule"].fill_(RULE_UNIT / 2)
    columns["crowding"].fill_(-2)
    halved = {name: tensor / 2 for name, tensor in tensors.items() if name.startswith("companion_head.2.")}
    return tensors | halved | {"shortcut": shortcut}


def both_ways(pairs: Tensor, pair_features: Tensor) -> tuple[Tensor, Tensor]:
    """Pairs as the encoder's edges and edge features."""
    return torch.cat([pairs, pairs.flip(0)], dim=1), pair_features.repeat(2, 1)


def _perceptron(in_channels: int, hidden_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(in_channels, hidden_channels), nn.SiLU(), nn.Linear(hidden_channels, out_channels))
