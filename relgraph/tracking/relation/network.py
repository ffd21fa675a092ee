"""The engine's calls of the model, on the device that suits each."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from relgraph.hardware import choose_device
from relgraph.nn.relation_model import RelationModel
from relgraph.tracking.relation.replay import replay

CPU = torch.device("cpu")
LARGE = 512  # tracks in a step. With fewer, the time goes into calling some 400 operations, and not into their work.


class Network:
    """A model, with a copy on any other device that it runs on.

    On the CPU, small steps are replayed in NumPy, whose calls cost less than torch's.

    Args:
        model: The model, which is neither moved nor changed.
        device: Where to compute. By default on a GPU, if there is one and the step is large.
    """

    def __init__(self, model: RelationModel, device: str | torch.device | None = None) -> None:
        self.model, self.device = model, None if device is None else choose_device(device)
        self._models = {next(model.parameters()).device: model}
        self._replays: dict[str, Callable[..., np.ndarray] | None] = {}

    def __call__(self, method: str, *inputs: np.ndarray) -> np.ndarray:
        """Call a method of the model on arrays, the first of which has a row for each track."""
        count = len(inputs[0])
        device = self.device or (choose_device() if count >= LARGE else CPU)
        if device not in self._models:
            self._models[device] = copy.deepcopy(self.model).to(device)
        model = self._models[device]
        if device == CPU and 0 < count < LARGE:
            if method not in self._replays:
                self._replays[method] = _replay(model, method, inputs)
            if replayed := self._replays[method]:
                return replayed(*inputs)
        with torch.inference_mode():
            return getattr(model, method)(*(torch.from_numpy(array).to(device) for array in inputs)).cpu().numpy()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_replays": {}}


@torch.inference_mode()
def _replay(model: RelationModel, method: str, inputs: tuple[np.ndarray, ...]) -> Callable[..., np.ndarray] | None:
    """A trace holds the branches that one input took and no hooks, so a model with a user's code in it gets none."""
    ours = ("relgraph.", "torch.", "torch_geometric.")
    if not all(type(part).__module__.startswith(ours) and not _is_hooked(part) for part in model.modules()):
        return None
    shared = {id(weight): nn.Parameter(weight.detach(), requires_grad=False) for weight in model.parameters()}
    frozen = copy.deepcopy(model, shared)  # the same weights, as a trace can hold them
    with torch.autocast("cpu", enabled=False):
        return replay(getattr(frozen, method), [*map(torch.from_numpy, inputs)])


def _is_hooked(module: nn.Module) -> bool:
    return any(hooks for name, hooks in vars(module).items() if "forward" in name and name.endswith("_hooks"))
