"""The engine's calls of the model, on the device that suits each."""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from relgraph.hardware import choose_device
from relgraph.nn.relation_model import RelationModel

CPU = torch.device("cpu")
LARGE = 512  # tracks in a step. With fewer, the time goes into calling some 200 operations, and not into their work.


class Network:
    """A model, with a copy on any other device that it runs on.

    On the CPU, small steps replay a trace of the model, which takes half the time of its Python code.

    Args:
        model: The model, which is neither moved nor changed.
        device: Where to compute. By default on a GPU, if there is one and the step is large.
    """

    def __init__(self, model: RelationModel, device: str | torch.device | None = None) -> None:
        self.model, self.device = model, None if device is None else choose_device(device)
        self._models = {next(model.parameters()).device: model}
        self._traces: dict[str, Callable[..., Tensor]] = {}

    def __call__(self, method: str, *inputs: Tensor) -> np.ndarray:
        """Call a method of the model on tensors, the first of which has a row for each track."""
        count = inputs[0].size(0)
        device = self.device or (choose_device() if count >= LARGE else CPU)
        if device not in self._models:
            self._models[device] = copy.deepcopy(self.model).to(device)
        model = self._models[device]
        with torch.inference_mode():
            if device != CPU or not 0 < count < LARGE:
                return getattr(model, method)(*(tensor.to(device) for tensor in inputs)).cpu().numpy()
            if method not in self._traces:
                self._traces[method] = _trace(model, method, inputs)
            with torch.jit.optimized_execution(False):  # it would specialise on sizes, which change with every frame
                return self._traces[method](*inputs).numpy()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_traces": {}}


def _trace(model: RelationModel, method: str, inputs: tuple[Tensor, ...]) -> Callable[..., Tensor]:
    """A trace holds the branches that one input took and no hooks, so a model with a user's code in it gets none."""
    ours = ("relgraph.", "torch.", "torch_geometric.")
    if not all(type(part).__module__.startswith(ours) and not _is_hooked(part) for part in model.modules()):
        return getattr(model, method)
    shared = {id(weight): nn.Parameter(weight.detach(), requires_grad=False) for weight in model.parameters()}
    frozen = getattr(copy.deepcopy(model, shared), method)  # the same weights, as a trace can hold them
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the checks on sizes, which the engine's inputs always pass
        return torch.jit.trace(lambda *tensors: frozen(*tensors), inputs, check_trace=False)


def _is_hooked(module: nn.Module) -> bool:
    return any(hooks for name, hooks in vars(module).items() if "forward" in name and name.endswith("_hooks"))
