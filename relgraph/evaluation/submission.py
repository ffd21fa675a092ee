"""The archive that MOTChallenge's server takes."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from relgraph.data.boxfile import read_tracks, write_tracks
from relgraph.data.seqinfo import SequenceInfo
from relgraph.data.sequence import sequence_folders
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.evaluation.results import result_files
from relgraph.files import replacing

log = logging.getLogger(__name__)


def write_submission(benchmark: Path, results: Path, archive: Path) -> list[str]:
    """Check the results for a benchmark's sequences and zip them, in the plain ten columns. Returns their names.

    Args:
        benchmark: The folder of sequences to cover, such as ``MOT17/test``. It needs no ground truth.
        results: The folder with a result file for each.
        archive: The zip file to write.
    """
    if archive.suffix.lower() != ".zip":
        raise InputError(f"the archive's name must end in .zip: {archive}")
    folders = {folder.name: folder for folder in sequence_folders(benchmark)}
    if not folders:
        raise InputError(f"{benchmark} is not a folder of sequences")
    files = result_files(results, list(folders))
    with replacing(archive) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as zipped, TemporaryDirectory() as staging:
        for name, file in files.items():
            tracks = read_tracks(file)
            _check_frames(file, tracks, SequenceInfo.read(folders[name]).length)
            plain = Path(staging, f"{name}.txt")
            write_tracks(plain, BoxTable.of(tracks.frames, tracks.boxes, tracks.ids, tracks.scores))
            zipped.write(plain, plain.name)
    return list(files)


def _check_frames(file: Path, tracks: BoxTable, length: int | None) -> None:
    if not len(tracks):
        log.warning("%s is empty, so everyone in it will count as missed", file)
    elif tracks.frames.min() < 1:
        raise InputError(f"{file} numbers its frames from 0, but MOTChallenge from 1")
    elif length and tracks.frames.max() > length:
        raise InputError(f"{file} reaches frame {tracks.frames.max()}, but the sequence ends at {length}")
