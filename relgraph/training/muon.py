"""Muon (Jordan et al. 2024) in float32. torch's own works in bfloat16, which many CPUs emulate slowly."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

QUINTIC = 3.4445, -4.775, 2.0315  # five rounds of it take all singular values near 1


def muon_and_adam(model: nn.Module, learning_rate: float) -> list[torch.optim.Optimizer]:
    """Muon for a model's hidden matrices, and AdamW for its other weights."""
    named = dict(model.named_parameters())
    matrices, others = ([named[name] for name in group] for group in grouped(named))
    return [
        Muon(matrices, learning_rate, weight_decay=0.05),
        torch.optim.AdamW(others, learning_rate, (0.9, 0.98), weight_decay=0.01, fused=True),
    ]


def grouped(weights: Mapping[str, Tensor]) -> list[list[str]]:
    """The names of the hidden layers' matrices, and of the other weights."""
    hidden = [name for name, weight in weights.items() if weight.dim() == 2 and len(weight) > 1 and "heads" not in name]
    return [hidden, [name for name in weights if name not in hidden]]


class Muon(torch.optim.Optimizer):
    """Nesterov momentum for matrices, with each step made orthogonal and as large as one of AdamW."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float, momentum: float = 0.95) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in (matrix for matrix in group["params"] if matrix.grad is not None):
                mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                mean.lerp_(matrix.grad, 1 - group["momentum"])
                update = _orthogonalise(matrix.grad.lerp(mean, group["momentum"]))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=0.2 * group["lr"] * max(matrix.shape) ** 0.5)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.size(0) > matrix.size(1):
        return _orthogonalise(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
