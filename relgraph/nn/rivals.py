"""Candidate pairs that compete, since each of their two ends can be in one pair only."""

import torch
from torch import Tensor
from torch_geometric.utils import scatter


def rival_odds(odds: Tensor, pair_index: Tensor, counts: tuple[int, int]) -> Tensor:
    """For each pair, the summed odds (P, 1) of the others at each of its ends, (P, 2). ``counts`` bound the ends."""
    own, sides = odds.double(), zip(counts, (pair_index[0], pair_index[1]), strict=True)
    totals = [own.new_zeros(count, 1).index_add_(0, ends, own).index_select(0, ends) for count, ends in sides]
    return (torch.cat(totals, dim=1) - own).float().clamp(min=0)


def among_rivals(logits: Tensor, pair_index: Tensor, rounds: int = 2) -> Tensor:
    """The log-odds of each pair once the rivals at both its ends have had their say, by belief propagation.

    Training on these makes the plain log-odds the right gains for an optimal assignment.
    """

    def room(claims: Tensor, index: Tensor) -> Tensor:
        return 1 + (scatter(claims, index).index_select(0, index) - claims).clamp(min=0)

    odds, (first, second) = logits.double().clamp(max=25).exp(), pair_index
    at_second = torch.ones_like(odds)
    for _ in range(rounds):
        at_second = room(odds / room(odds / at_second, first), second)
    return logits - (room(odds / at_second, first) * at_second).log().float()
