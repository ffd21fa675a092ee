"""Calling a class or a function with a group of settings, so that a mistake in them is one line."""

import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from hydra.utils import instantiate
from omegaconf import OmegaConf

from relgraph.errors import InputError
from relgraph.record import flatten

WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
TYPES = {  # of the settings outside the tracker's, which have the types of their defaults
    bool: ("model.edges", "model.scene", "model.encoder", "detector.float32", "offline", "train.edges"),
    int: ("model.channels", "detector.size", "train.steps", "train.batch_size", "train.clip_length", "train.clips"),
    float: (
        "model.d_th",
        "train.learning_rate",
        "train.fresh_episodes",
        "train.simulated",
        "train.mishaps",
        "linker.link_threshold",
        "linker.report_threshold",
    ),
    str: ("detector.weights", "detector.architecture", "detector.device", "device", "train.photos", "train.backbone"),
}


def build(target: str, group: str, settings: Mapping[str, Any], /, *arguments: Any, **parts: Any) -> Any:
    """Call what ``target`` names with a group's settings, and with arguments and parts that no setting may replace."""
    unknown = [name for name in settings if name in parts]
    try:
        if not unknown:  # as a partial, so that Hydra neither copies the parts nor wraps the errors
            return instantiate({"_target_": target, **settings}, _partial_=True, _convert_="all")(*arguments, **parts)
    except TypeError as error:
        if not (unknown := [name for name in settings if f"argument '{name}'" in str(error)]):
            raise
    raise InputError(f"{group}.{unknown[0]} does not apply to {target.rpartition('.')[2]}")


def check_types(config: Mapping[str, Any]) -> None:
    """Refuse a setting of the wrong type. Outside the tracker, a null leaves the choice to the code."""
    for key, value in flatten(config).items():
        kind = _types().get(key)
        fits = type(value) is kind or (type(value), kind) == (int, float)
        may_be_null = not key.startswith(("tracker.", "linker.")) and key != "detector.weights"
        is_finite = type(value) is not float or math.isfinite(value)
        if kind in WORDS and not (fits and is_finite) and not (value is None and may_be_null):
            raise InputError(f"{key} must be {WORDS[kind]}, not {value!r}")


@cache
def _types() -> dict[str, Any]:
    types: dict[str, Any] = {key: kind for kind, keys in TYPES.items() for key in keys}
    types |= {f"data.simulated.{name}": int for name in ("training", "validation", "frames")}
    for file in files("relgraph.conf").joinpath("tracker").rglob("*.yaml"):  # type: ignore[attr-defined]
        types |= {f"tracker.{name!s}": type(value) for name, value in OmegaConf.load(file).items()}  # type: ignore[union-attr]
    return types
