"""Finding files of tracks, and opening each with what is known of its video."""

from dataclasses import replace
from pathlib import Path

from relgraph.data.images import IMAGE_SUFFIXES, list_files
from relgraph.data.result_info import ResultInfo
from relgraph.data.seqinfo import SequenceInfo
from relgraph.data.sequence import (
    BOX_SUFFIXES,
    OTHER_TABLES,
    TRUTH_FILE,
    Sequence,
    open_boxes,
    open_sequences,
    track_files,
)
from relgraph.errors import InputError
from relgraph.pipeline.detections import check_picture, with_saved

RELATIONS, GROUPS = "relations.csv", "groups.csv"


def recordings_in(source: str | Path) -> list[Path]:
    """A file of tracks, or a folder's: not its tables of relations, nor what an interrupted rerun left there."""
    files = track_files(source)
    if Path(source).is_dir():
        unwanted = {f"{file.stem}.partial{file.suffix}" for file in files} | {RELATIONS, GROUPS}
        if not (files := [file for file in files if file.name not in unwanted]):
            raise InputError(f"{source} holds tables of relations, but no files of tracks")
    return files


def video_in(folder: Path, name: str) -> Path:
    """The one video, folder of images or sequence in a folder that has this name."""
    if not folder.is_dir():
        fault = "is no folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {fault}: for several files of tracks, --video names a folder of their videos")
    others = (*BOX_SUFFIXES, *OTHER_TABLES, ".srt")
    found = sorted(
        path
        for path in folder.iterdir()
        if (path.name if path.is_dir() else path.stem) == name
        and not (path.name.lower().endswith(others) or (path / RELATIONS).exists())
    )
    if len(found) != 1:
        names = " and ".join(path.name for path in found)
        raise InputError(f"{folder} must hold one video named {name}, but holds {names or 'none'}")
    return found[0]


def own_images(tracks: Path) -> Path | None:
    """The folder of the sequence whose ground truth this is, if it has images."""
    folder = _sequence_folder(tracks)
    return folder if folder and list_files(folder / SequenceInfo.read(folder).image_folder, IMAGE_SUFFIXES) else None


def open_recording(tracks: Path, frame_rate: float | None = None, video: Path | None = None) -> Sequence:
    """A sequence whose detections are the tracks. The video gives the rate and the size, unless the tracks do."""
    folder = _sequence_folder(tracks)
    stated = SequenceInfo.read(folder) if folder else SequenceInfo()
    frame_rate = frame_rate or stated.frame_rate
    if video is None:
        sequence = open_boxes(tracks, frame_rate, needs_ids=True)
        sequence = replace(sequence, image_size=sequence.image_size or stated.image_size)
    else:
        sequence = _on_video(tracks, frame_rate, video)
    if folder and (boxes := sequence.detections):
        return replace(sequence, name=folder.name, detections=boxes[boxes.scores != 0])  # 0 means ignore
    return sequence


def _on_video(tracks: Path, frame_rate: float | None, video: Path) -> Sequence:
    info = ResultInfo.read(tracks)
    info = info if info and info.image_size else None  # or it was made without the video, perhaps at an assumed rate
    film, *others = open_sequences(video, frame_rate or (info.frame_rate if info else None))
    if others or film.footage is None:
        raise InputError(f"--video must name one video, folder of images or sequence with images, unlike {video}")
    if info and info.image_size and film.image_size and info.image_size != film.image_size:
        sizes = ["{}x{}".format(*size) for size in (info.image_size, film.image_size)]
        raise InputError(f"{tracks} was tracked in a picture of {sizes[0]}, but {video} is {sizes[1]}")
    sequence = with_saved(film, tracks, needs_ids=True)
    check_picture(sequence)
    return replace(sequence, times=info.times) if info and not frame_rate else sequence


def _sequence_folder(tracks: Path) -> Path | None:
    return tracks.absolute().parents[1] if tracks.absolute().match(TRUTH_FILE) else None
