"""A relation model's training state of format 1, as today's."""

import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from relgraph.nn.migration import migrate
from relgraph.nn.relation_model import RelationModel
from relgraph.training.trainer import StateFiles

PREFIX = "objective.model."


def upgrade_state(path: Path, model: RelationModel, grouped: Callable[[Mapping[str, Tensor]], list[list[str]]]) -> None:
    """Rewrite a state of format 1 for this model. ``grouped`` gives the names of each optimizer's weights, in order."""
    saved: dict[str, Any] = {}
    with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # the training loop says what is wrong
        saved = torch.load(path, "cpu", weights_only=True)
    if f"{PREFIX}pair_cues.weight" not in saved.get("state_dict", ()):
        return
    old = {name.removeprefix(PREFIX): value for name, value in saved["state_dict"].items() if name.startswith(PREFIX)}
    new = model.state_dict() | migrate(old)
    others = {name: value for name, value in saved["state_dict"].items() if not name.startswith(PREFIX)}
    saved["state_dict"] = others | {PREFIX + name: value for name, value in new.items()}
    for optimizer, before, after in zip(saved["optimizer_states"], grouped(old), grouped(new), strict=True):
        states: dict[int, dict[str, Tensor]] = {}
        for index, moments in optimizer["state"].items():
            (name,) = migrate({before[index]: old[before[index]]})
            states[after.index(name)] = {
                key: migrate({name: value})[name] if value.dim() else value for key, value in moments.items()
            }
        optimizer["state"], optimizer["param_groups"][0]["params"] = states, list(range(len(after)))
    StateFiles().save_checkpoint(saved, path)
