"""A GRU cell run along packed tracks."""

import torch
from torch import Tensor, nn


def run_gru(cell: nn.GRUCell, x: Tensor, alive: list[int]) -> Tensor:
    """The states of ``cell``, from zeros, along tracks laid out by ``pack_tracks``."""
    state = cell.weight_hh.new_zeros(alive[0], cell.hidden_size)
    states = []
    for inputs in x.split(alive):
        state = cell(inputs, state[: len(inputs)])
        states.append(state)
    return torch.cat(states)
