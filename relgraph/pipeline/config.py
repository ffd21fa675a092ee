"""Composing configs, and explaining mistakes in overrides."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.resources import files
from typing import Any, cast

from hydra import compose, initialize_config_module
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from relgraph.errors import InputError
from relgraph.record import flatten

Config = dict[str, Any]

GROUPS = ("data", "detector", "tracker", "model", "trainer", "experiment", "row")
INPUT_PATHS = (
    "data.root",
    "data.validation",
    "train.photos",
    "detections",
    "model.weights",
    "detector.weights",
    "linker.model",
)
OUTPUT_PATHS = ("cache", "hydra.run.dir", "hydra.sweep.dir")
SOURCES = ("auto", "public", "private")  # of detections; anything else is a path
TRACKING_KEYS = ("tracker", "model", "detector", "detections", "offline", "linker", "interpolate", "device")


def load_config(overrides: list[str]) -> Config:
    """The config for some overrides, as plain values. Hydra keeps no state afterwards."""
    overrides = quote_paths(overrides)
    with explaining(overrides):
        return plain(_compose(overrides))


def plain(config: DictConfig) -> Config:
    """A config as dictionaries and lists, with its interpolations resolved."""
    return cast(Config, OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def key_of(override: str) -> str:
    """The setting that an override names."""
    return override.partition("=")[0].lstrip("+~")


def options(group: str) -> list[str]:
    """The choices in a config group."""
    names = (entry.name for entry in (files("relgraph.conf") / group).iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def refuse_others(overrides: Iterable[str], command: str, keys: tuple[str, ...]) -> None:
    """Refuse overrides that a command would ignore."""
    for key in map(key_of, overrides):
        if key.partition(".")[0] not in keys:
            raise InputError(f"{key} has no effect on relgraph {command}, which takes {', '.join(keys)}")


def quote_paths(overrides: list[str]) -> list[str]:
    """Quote the values that are paths, in which Hydra's grammar would trip over commas, brackets or accents."""

    def quoted(override: str) -> str:
        key, (left, _, value) = key_of(override), override.partition("=")
        is_text = value.lower() not in ("null", "false") and not value.startswith(("'", '"')) and "${" not in value
        is_output = key in OUTPUT_PATHS and is_text
        if is_output or (key in INPUT_PATHS and os.path.exists(value)):
            return f"{left}={QuotedString(value, Quote.single).with_quotes()}"
        return override

    return list(map(quoted, overrides))


@contextmanager
def explaining(overrides: list[str]) -> Iterator[None]:
    """Turn Hydra's errors into one line, with the nearest name to one that is mistyped."""
    for override in overrides:
        key, _, value = override.partition("=")
        if override.startswith("~") or (key in GROUPS[:5] and value == "null"):
            raise InputError(f"{override}: a setting can be changed, but not removed")
    try:
        yield
    except OverrideParseException as error:
        raise InputError(
            f"cannot read {error.override}: check the path, or quote the value: \"key='value'\""
        ) from error
    except MissingConfigException as error:
        group, _, choice = (error.missing_cfg_file or "").rpartition("/")
        if not error.options:
            raise InputError(_first_line(error)) from error
        group = "model" if group.startswith("tracker/") else group
        hint = _nearest(choice, list(error.options))
        raise InputError(f"there is no {group}={choice}{hint} Choose from {', '.join(error.options)}") from error
    except (HydraException, OmegaConfBaseException) as error:
        hint = "; to sweep over several values, use relgraph run -m" if "Ambiguous value" in str(error) else ""
        raise InputError(_unknown_key(overrides) or _first_line(error) + hint) from error


def _compose(overrides: list[str]) -> DictConfig:
    with initialize_config_module("relgraph.conf", version_base="1.3"):
        return compose("config", overrides)


def _unknown_key(overrides: list[str]) -> str | None:
    choices = [override.partition(",")[0] for override in overrides if key_of(override) in GROUPS]
    try:
        settings = flatten(plain(_compose(choices)))
    except HydraException:
        return None
    known = [*GROUPS, *(key for key in settings if not key.endswith(("._target_", ".name", ".needs_model")))]
    for key in (key_of(override) for override in overrides if not override.startswith(("+", "-", "hydra"))):
        if key in ("fps", "out", "render"):
            return f"there is no setting {key}; did you mean --{key}?"
        if not any(f"{name}.".startswith(f"{key}.") for name in known):
            same_ending = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
            group = key.rpartition(".")[0]
            siblings = [name for name in known if group and name.startswith(f"{group}.")]
            hint = f"; did you mean {same_ending[0]}?" if same_ending else _nearest(key, known)
            return f"there is no setting {key}{hint}" + (f" There are {', '.join(siblings)}" if siblings else "")
    return None


def _nearest(name: str, known: list[str]) -> str:
    return next((f"; did you mean {match}?" for match in get_close_matches(name.lower(), known, 1, 0.7)), ".")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
