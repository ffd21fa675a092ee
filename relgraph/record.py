"""``job.json``: what a job was asked to do, on which data and versions, and what came of it."""

import hashlib
import json
import platform
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from relgraph.errors import InputError
from relgraph.files import replacing
from relgraph.formats import FORMAT_VERSION, check_format

RECORD_FILE = "job.json"
PACKAGES = ("relgraph", "torch", "torch-geometric", "torchvision", "lightning", "numpy", "scipy", "trackeval")
WITHOUT_EFFECT = (
    "cache",
    "threads",
    "device",
    "trainer.enable_progress_bar",
    "trainer.save_seconds",
    "tracker.needs_model",
)
FOR_TRAINING = ("seed", "train", "trainer")
# A job keeps its name, and so its folder, from release to release. So a setting that 0.1.0 did not have is left out
# of a job's identity while it has this value, and a tracker's class counts under the module that it was in then.
ADDED_SETTINGS = {
    "tracker.min_score": 0.15,
    "offline": False,
    "linker.model": "linker",
    "linker.link_threshold": -1,
    "linker.report_threshold": 1,
}
FIRST_MODULES = {
    "FlowTracker": "flow",
    "GreedyTracker": "frame_to_frame",
    "HungarianTracker": "frame_to_frame",
    "PaperRelTracktor": "paper",
    "RelTracktor": "reltracktor",
    "RelationTracker": "relation",
    "SortTracker": "sort",
    "Tracktor": "tracktor",
}


def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}


@dataclass
class Record:
    """One job.

    Attributes:
        config: All its settings, the seed among them.
        status: ``started``, ``finished`` or ``failed``. A job that was killed stays ``started``.
        inputs: A description and checksum of each sequence and each file of weights that it read.
        result: The path of its weights, and its scores.
        error: Why it failed.
        versions: Those of Python and of the packages that decide the result.
        format: The version of this record, and of all else in the job's folder.
    """

    config: dict[str, Any]
    status: str = "started"
    inputs: dict[str, Any] = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    versions: dict[str, str] = field(default_factory=_versions)
    format: int = FORMAT_VERSION

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the record in a job's folder."""
        path = folder / RECORD_FILE
        try:
            fields = json.loads(path.read_text(encoding="utf-8"))
            check_format(path, fields.get("format", FORMAT_VERSION))
            return cls(**fields)
        except (json.JSONDecodeError, UnicodeError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a job's record") from error

    def write(self, folder: Path) -> None:
        """Write the record into a job's folder."""
        with replacing(folder / RECORD_FILE) as scratch:
            scratch.write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
    return flat


def identity(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that make a job what it is, under dotted names. One that trains nothing needs no seed."""
    unused = FOR_TRAINING if config["job"] == "evaluate" else ()
    settings = {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in flatten(config).items()
        if key not in WITHOUT_EFFECT and key.partition(".")[0] not in unused
        if (key, value) not in ADDED_SETTINGS.items()
    }
    module, _, name = str(settings.get("tracker._target_")).rpartition(".")
    if module.startswith("relgraph.") and name in FIRST_MODULES:
        settings["tracker._target_"] = f"relgraph.tracking.{FIRST_MODULES[name]}.{name}"
    return settings


def job_name(config: Mapping[str, Any]) -> str:
    """A folder's name that is the same for the same job, whatever its place in a sweep."""
    settings = identity(config)
    parts = [settings["tracker.name"], *{settings["model.name"]} - {"default"}]
    parts += [
        f"{key.split('.')[-1]}_{settings[key]}" for key in ("model.d_th", "seed") if settings.get(key) is not None
    ]
    readable = re.sub(r"[^\w.-]", "_", "-".join(map(str, parts)), flags=re.ASCII)[:80]
    return f"{readable}-{checksum([json.dumps(settings, sort_keys=True).encode()])[:8]}"


def checksum(parts: Iterable[bytes]) -> str:
    """Sixteen hexadecimal digits of SHA-256."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]
