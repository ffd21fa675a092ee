"""The version of what users store: checkpoints, saved tracker states and run folders."""

from pathlib import Path

from relgraph.errors import InputError

FORMAT_VERSION = 2


def check_format(path: str | Path, version: int) -> None:
    """Refuse a file from a later release, before anything else is read from it."""
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, newer than {FORMAT_VERSION}: upgrade relgraph")
