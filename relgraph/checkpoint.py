"""Checkpoints: safetensors files with their kind, settings and format version as JSON metadata."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from relgraph.errors import InputError
from relgraph.files import replacing
from relgraph.formats import FORMAT_VERSION, check_format

Model = TypeVar("Model", bound=nn.Module)
Contents = tuple[dict[str, Tensor], dict[str, Any]]  # tensors and settings


def shipped(name: str) -> Path:
    """The path of a checkpoint that is installed with the package."""
    return Path(__file__).with_name("weights") / f"{name}.safetensors"


def save_checkpoint(path: str | Path, kind: str, tensors: Mapping[str, Tensor], settings: Mapping[str, Any]) -> None:
    """Write tensors with the plain JSON settings that are needed to use them."""
    header = json.dumps({"format": FORMAT_VERSION, "kind": kind, "settings": dict(settings)})
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(plain, {"relgraph": header}))


def load_checkpoint(path: str | Path, kind: str) -> Contents:
    """Read the tensors and settings of a checkpoint of the given kind. No code from the file is run."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["relgraph"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except FileNotFoundError:
        raise InputError(f"{path}: no such checkpoint") from None
    except (SafetensorError, KeyError, OSError) as error:
        raise InputError(f"{path} is not a relgraph checkpoint") from error
    check_format(path, header["format"])
    if header["kind"] != kind:
        raise InputError(f"{path} holds a {header['kind']}, not a {kind}")
    return tensors, header["settings"]


def save_model(path: str | Path, kind: str, model: nn.Module, settings: Mapping[str, Any]) -> None:
    """Write a model's weights, the arguments that build it, and the classes of its graph layers."""
    save_checkpoint(path, kind, model.state_dict(), {**settings, "layers": _layers(model)})


def load_model(
    path: str | Path, kind: str, build: Callable[..., Model], migrate: Callable[..., Contents] | None = None
) -> Model:
    """Build a model from a checkpoint's settings and give it the weights, in float32 on the CPU.

    ``migrate`` takes the tensors and settings of any release, and returns them as today's model needs them.
    """
    tensors, settings = load_checkpoint(path, kind)
    require_finite(path, tensors)
    trained_with = settings.pop("layers", "RelationConv")  # the only layer of format 1
    if migrate is not None:
        tensors, settings = migrate(tensors, settings)
    try:
        with torch.device("meta"):  # so that wrong settings cost no memory
            outline = build(**settings)
        if (layers := _layers(outline)) and layers != trained_with:
            raise InputError(
                f"{path} was trained with the layer {trained_with}, not {layers}: "
                f"load it through a subclass of {type(outline).__name__} that has that layer"
            )
        outline.load_state_dict(tensors, assign=True)
    except (TypeError, RuntimeError) as error:
        raise InputError(f"{path} has weights that do not fit its settings") from error
    with torch.random.fork_rng([]):  # the first weights are thrown away, and should not use up the caller's seed
        model = build(**settings)
    model.load_state_dict(tensors)
    return model.eval()


def weights_fingerprint(weights: Iterable[Tensor]) -> str:
    """Names a model's weights, whatever their file and device."""
    values = parameters_to_vector(weights).detach().float().cpu()
    return hashlib.sha256(values.numpy().data).hexdigest()[:16]


def require_finite(path: str | Path, weights: Mapping[str, Tensor]) -> None:
    """Refuse weights with a NaN or an infinity, which would track wrongly and raise no error."""
    for name, tensor in weights.items():
        if not tensor.isfinite().all():
            raise InputError(f"{path} has weights that are not finite, in {name}: its training diverged")


def _layers(model: nn.Module) -> str:
    """The classes of a model's graph layers, each with those that it derives from, as in ``Gated(RelationConv)``."""
    from torch_geometric.nn import MessagePassing

    def lineage(layer: type) -> str:
        parents = [base for base in layer.__bases__ if MessagePassing in base.__mro__[1:]]
        return f"{layer.__name__}({lineage(parents[0])})" if parents else layer.__name__

    names = {lineage(type(part)) for part in model.modules() if isinstance(part, MessagePassing)}
    return ", ".join(sorted(names - {"RelationConv"} or names))
