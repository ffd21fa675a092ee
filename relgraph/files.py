"""Writing files so that none is ever left half written."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that takes the place of ``path`` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def file_checksum(path: str | Path) -> str:
    """The first sixteen hexadecimal digits of a file's SHA-256."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a hidden folder that is removed afterwards. Those of killed runs go first: no one holds their locks."""
    from filelock import FileLock, Timeout

    @contextmanager
    def owning(folder: Path) -> Iterator[None]:
        with FileLock(f"{folder}.lock", blocking=False):
            try:
                yield
            finally:
                shutil.rmtree(folder, ignore_errors=True)
                with suppress(OSError):  # on Windows it is open, and goes as it is released
                    os.unlink(f"{folder}.lock")

    parent.mkdir(parents=True, exist_ok=True)
    for folder in filter(Path.is_dir, parent.glob(".relgraph-" + "[a-z0-9_]" * 8)):
        with suppress(Timeout, PermissionError), owning(folder):
            pass
    with owning(folder := parent / f".relgraph-{secrets.token_hex(4)}"):
        folder.mkdir()
        yield folder
