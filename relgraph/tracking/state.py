"""Saved tracker states: named tables, with the counters and other plain facts as metadata."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from relgraph.tracking.scores import find_scale

Columns = dict[str, np.ndarray]
State = dict[str, Columns]


def write_state(path: str | Path, kind: str, state: State, facts: Mapping[str, Any]) -> None:
    """Save the state of a tracker of the given kind."""
    import torch

    from relgraph.checkpoint import save_checkpoint

    tensors = {
        f"{name}.{column}": torch.from_numpy(values.copy())
        for name, columns in state.items()
        for column, values in columns.items()
    }
    save_checkpoint(path, f"{kind} state", tensors, facts)


def read_state(path: str | Path, kind: str) -> tuple[State, dict[str, Any]]:
    """The columns of each saved table and the facts, in today's format."""
    from relgraph.checkpoint import load_checkpoint

    tensors, facts = load_checkpoint(path, f"{kind} state")
    state: State = {}
    for key, tensor in tensors.items():
        name, _, column = key.rpartition(".")
        state.setdefault(name, {})[column] = tensor.numpy()
    return (state, facts) if "frames" not in facts else (_from_format_1(state), {"counters": facts})


def _from_format_1(state: State) -> State:
    """Format 1 knew no cadence, and kept either the latest scores or only their extremes."""
    scores = np.zeros(0)
    if "stream" in state:
        scores = state["stream"]["score"]
    elif "scale" in state and state["scale"]["graded"][0]:
        scores = np.repeat([state["scale"]["lowest"], state["scale"]["highest"]], 2)
    best = find_scale(scores).probabilities(scores).max() if len(scores) else 0
    state["scores"] = {"recent": scores, "pending": np.zeros(0), "best": np.array([best], float)}
    state["cadence"] = {"time": np.zeros(0)}
    if "eye" in state:
        state["last_frame"] = state.pop("eye")
    return state
