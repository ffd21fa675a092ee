"""What ``track`` and ``detect`` share: a progress bar, Ctrl-C, and files that appear whole."""

import logging
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from relgraph.data.images import IMAGE_SUFFIXES, list_files
from relgraph.data.sequence import BOX_SUFFIXES, DETECTIONS_FILE, TRUTH_FILE, Sequence, sequence_folders
from relgraph.data.table import BoxTable
from relgraph.errors import InputError

log = logging.getLogger(__name__)


def protect_inputs(outputs: Iterable[Path], source: Path, others: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, to write over the source's files or its ground truth."""
    folders = sequence_folders(source)
    inputs = [source, *others, *(folder / part for folder in folders for part in (DETECTIONS_FILE, TRUTH_FILE))]
    if not folders and not list_files(source, IMAGE_SUFFIXES):
        inputs += list_files(source, BOX_SUFFIXES)
    for output in filter(Path.exists, outputs):
        if any(map(output.samefile, filter(Path.exists, inputs))):
            raise InputError(f"{output} is an input, and will not be overwritten: choose another --out")
        if output.is_dir():
            raise InputError(f"{output} is a folder, where a file has to be written")


def protect_other_kind(outputs: Iterable[Path], detections: bool) -> None:
    """Refuse to write tracks over saved detections, or detections over tracks: both are named ``<sequence>.txt``."""
    for output in filter(Path.is_file, outputs):
        with output.open("rb") as file:
            fields = file.readline(200).split(b",")
        if len(fields) == 10 and (fields[1] == b"-1") != detections:
            held = "tracks" if detections else "saved detections"
            raise InputError(f"{output} holds {held}, and will not be overwritten: choose another --out")


class Work:
    """The passes over one sequence.

    Attributes:
        folder: Where to write. Its files are moved into place together at the end.
        frames: How many frames the last pass finished.
        interrupted: Whether Ctrl-C cut it short.
    """

    def __init__(self, sequence: Sequence, folder: Path) -> None:
        self.sequence, self.folder, self.frames, self.interrupted = sequence, folder, 0, False

    def collect(self, frames: Iterable[tuple[int, Any, Any]], draw: Callable[..., None] | None = None) -> BoxTable:
        """Join the tables of ``(number, image, table)``, as far as the user lets them come."""
        tables, numbers, finished = [], self.sequence.frames, 0
        with tqdm(desc=self.sequence.name, total=len(numbers), unit="frame", leave=False, disable=None) as bar:
            try:
                for number, image, table in frames:
                    if draw:
                        draw(number, image, table)
                    if len(table):
                        tables.append(table)
                    finished = number + 1 - numbers.start
                    bar.update(finished - bar.n)
                finished = finished if finished and image is not None else len(numbers)
            except KeyboardInterrupt:
                if not (finished or self.frames):
                    raise
                self.interrupted = True
        self.frames = finished
        return BoxTable.concatenate(tables)


@contextmanager
def working_on(sequence: Sequence, out: Path) -> Iterator[Work]:
    """Yield the work on a sequence, and then move its files into ``out``.

    After Ctrl-C or SIGTERM they hold the finished frames, and stand beside an earlier run's files, which stay.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, but --out names a folder")
    out.mkdir(parents=True, exist_ok=True)
    with _sigterm_as_ctrl_c(), TemporaryDirectory(prefix=".relgraph-", dir=out) as folder:
        work = Work(sequence, Path(folder))
        yield work
        files = sorted(work.folder.iterdir())
        mark = ".partial" if work.interrupted and any((out / file.name).exists() for file in files) else ""
        kept = [file.replace(out / f"{file.stem}{mark}{file.suffix}") for file in files]
    if work.interrupted:
        log.warning("stopped after %d frames, which are kept in %s", work.frames, " and ".join(map(str, kept)))
        raise KeyboardInterrupt


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
