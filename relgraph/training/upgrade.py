"""A relation model's training state of an earlier release, as today's."""

import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from relgraph.nn.migration import first_features, migrate
from relgraph.nn.relation_model import RelationModel
from relgraph.training.muon import grouped
from relgraph.training.trainer import StateFiles

PREFIX = "objective.model."


def upgrade_state(path: Path, model: RelationModel) -> None:
    """Rewrite the state, if it was saved before the model's latest features and layers."""
    saved: dict[str, Any] = {}
    with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # the training loop says what is wrong
        saved = torch.load(path, "cpu", weights_only=True)
    weights = saved.get("state_dict", {}).items()
    old = {name.removeprefix(PREFIX): value for name, value in weights if name.startswith(PREFIX)}
    if "trunk.weight" not in old or old.keys() == model.state_dict().keys():
        return
    features = first_features(old)
    new = model.state_dict() | migrate(old, features)
    others = {name: value for name, value in saved["state_dict"].items() if not name.startswith(PREFIX)}
    saved["state_dict"] = others | {PREFIX + name: value for name, value in new.items()}
    for optimizer, before, after in zip(saved["optimizer_states"], grouped(old), grouped(new), strict=True):
        states: dict[int, dict[str, Tensor]] = {}
        for index, moments in optimizer["state"].items():
            (name,) = migrate({before[index]: old[before[index]]}, features)
            states[after.index(name)] = {
                key: migrate({name: value}, features)[name] if value.dim() else value for key, value in moments.items()
            }
        optimizer["state"], optimizer["param_groups"][0]["params"] = states, list(range(len(after)))
    StateFiles().save_checkpoint(saved, path)
