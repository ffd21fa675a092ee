"""Finding and reading the result file of each sequence."""

import logging
from pathlib import Path

from relgraph.data.boxfile import read_labelled
from relgraph.data.sequence import BOX_SUFFIXES, DETECTIONS_FILE, whole_result
from relgraph.data.table import BoxTable
from relgraph.errors import InputError

log = logging.getLogger(__name__)


def result_files(source: Path, names: list[str], detections: bool = False) -> dict[str, Path]:
    """``source/<name>.txt`` for each name, or ``source`` itself if it is the one file for one sequence.

    With ``detections``, the ``det/det.txt`` of a sequence or of a folder of sequences will also do.
    """
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if source.is_file():
        if len(names) > 1:
            raise InputError(f"{source} is one file, but there are {len(names)} sequences: give a folder of results")
        return {names[0]: source}
    files = {}
    for name in names:
        candidates = [source / f"{name}{suffix}" for suffix in BOX_SUFFIXES]
        if detections:
            candidates.append(source / name / DETECTIONS_FILE)
            candidates += [source / DETECTIONS_FILE] if len(names) == 1 else []
        if file := next(filter(Path.is_file, candidates), None):
            files[name] = file
    if missing := [f"{name}.txt" for name in names if name not in files]:
        raise InputError(f"{source} is missing {len(missing)} of {len(names)} results: {', '.join(missing)}")
    return files


def read_result(path: Path, needs_ids: bool = True) -> tuple[BoxTable, dict[int, str]]:
    """A whole result, and the names of its classes."""
    kept = whole_result(path)
    if kept and not kept.online:
        log.info("%s is an offline result, made with hindsight", path)
    table, names = read_labelled(path, needs_ids)
    return table, (kept.class_names if kept else {}) | names
