"""Checkpoints: safetensors files with their kind, settings and format version as JSON metadata."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from relgraph.errors import InputError
from relgraph.files import replacing
from relgraph.formats import FORMAT_VERSION, check_format


def shipped(name: str) -> Path:
    """The path of a checkpoint that is installed with the package."""
    return Path(__file__).with_name("weights") / f"{name}.safetensors"


def save_checkpoint(path: str | Path, kind: str, tensors: Mapping[str, Tensor], settings: Mapping[str, Any]) -> None:
    """Write tensors with the plain JSON settings that are needed to use them."""
    header = json.dumps({"format": FORMAT_VERSION, "kind": kind, "settings": dict(settings)})
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(plain, {"relgraph": header}))


def load_checkpoint(path: str | Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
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
