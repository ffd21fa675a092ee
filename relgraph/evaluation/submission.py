"""The archive that MOTChallenge's server takes."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from relgraph.data.boxfile import write_tracks
from relgraph.data.classes import people_label
from relgraph.data.seqinfo import SequenceInfo
from relgraph.data.sequence import sequence_folders
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.evaluation.labels import UNLABELLED, labels_of, tally
from relgraph.evaluation.results import read_result, result_files
from relgraph.files import replacing

log = logging.getLogger(__name__)

SETS = ("train", "test")


def write_submission(benchmark: Path, results: Path, archive: Path) -> list[str]:
    """Check the results for a benchmark's sequences and zip their people, in the plain ten columns. Returns the names.

    Args:
        benchmark: A folder with ``train`` and ``test``, or one folder of sequences. It needs no ground truth.
        results: The folder with a result file for each.
        archive: The zip file to write.
    """
    if archive.suffix.lower() != ".zip":
        raise InputError(f"the archive's name must end in .zip: {archive}")
    folders = _sequences(benchmark)
    files = result_files(results, list(folders))
    read = {name: read_result(file) for name, file in files.items()}
    for name, (tracks, _) in read.items():
        _check_frames(files[name], tracks, SequenceInfo.read(folders[name]).length)
    with replacing(archive) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as zipped, TemporaryDirectory() as staging:
        for name, tracks in _people(results, read).items():
            plain = Path(staging, f"{name}.txt")
            write_tracks(plain, BoxTable.of(tracks.frames, tracks.boxes, tracks.ids, tracks.scores))
            zipped.write(plain, plain.name)
    if benchmark.name in SETS and all((benchmark.parent / part).is_dir() for part in SETS):
        log.warning(
            "this is the %s set alone; to pack both, as the server may want, give %s", benchmark.name, benchmark.parent
        )
    return list(files)


def _sequences(benchmark: Path) -> dict[str, Path]:
    both_sets = [folder for part in SETS for folder in sequence_folders(benchmark / part) if folder.name != part]
    folders = both_sets or sequence_folders(benchmark)
    if not folders:
        raise InputError(f"{benchmark} is not a folder of sequences, and has no train or test folder of them")
    return {folder.name: folder for folder in folders}


def _people(results: Path, read: dict[str, tuple[BoxTable, dict[int, str]]]) -> dict[str, BoxTable]:
    """Each result's people, and its boxes of no class. Unnamed classes are taken to be numbered alike in all files."""
    labels = {name: labels_of(tracks, names) for name, (tracks, names) in read.items()}
    every = np.concatenate(list(labels.values()))
    kept = [UNLABELLED, "class person", people_label(set(every) - {"class person"})]
    if (others := ~np.isin(every, kept)).any():
        if others.all():
            raise InputError(f"{results} holds no people (class person, 0, 1 or none), but {tally(every)}")
        log.warning("kept %s; left out %s", tally(every[~others]), tally(every[others]))
    return {name: tracks[np.isin(labels[name], kept)] for name, (tracks, _) in read.items()}


def _check_frames(file: Path, tracks: BoxTable, length: int | None) -> None:
    if not len(tracks):
        log.warning("%s is empty, so everyone in it will count as missed", file)
    elif tracks.frames.min() < 1:
        raise InputError(f"{file} numbers its frames from 0, but MOTChallenge from 1")
    elif length and tracks.frames.max() > length:
        raise InputError(f"{file} reaches frame {tracks.frames.max()}, but the sequence ends at {length}")
