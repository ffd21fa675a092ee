"""The folder that a command writes into. Only relgraph's own results are replaced there, and only whole."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

from relgraph.data.result_info import INFO_SUFFIX, ResultInfo
from relgraph.errors import InputError
from relgraph.files import file_checksum

_COORDINATE, _NUMBER = rb"(-?\d+\.\d{3}|nan|-?inf),", rb"(-?\d+(\.\d*[1-9])?(e[+-]\d+)?|nan|-?inf)"
RESULT_ROW = re.compile(rb"\d+,(-1|[1-9]\d*),(%b){4}%b,-1,-?\d+,(-1|0)\n" % (_COORDINATE, _NUMBER))
SUFFIXES = (".txt", INFO_SUFFIX, ".mp4")


class OutputFolder:
    """A folder of results, each of which is ``<name>.txt`` with its side file and perhaps its overlay.

    Args:
        path: The folder, which need not exist.
        inputs: Files that the command reads.
    """

    def __init__(self, path: str | Path, inputs: Iterable[Path] = ()) -> None:
        self.path, self.inputs = Path(path), list(filter(Path.exists, inputs))
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{path} is a file, but --out names a folder")

    def protect(self, files: Iterable[Path], replaceable: Iterable[Path]) -> None:
        """Refuse to write any of ``files`` over an input, a folder, or a file that is not ``replaceable``."""
        there = list(filter(Path.exists, files))
        for file in there:
            if self._is_input(file):
                raise InputError(f"{file} is an input, and will not be overwritten: choose another --out")
            if file.is_dir():
                raise InputError(f"{file} is a folder, where a file has to be written")
        if foreign := sorted(set(there) - set(replaceable)):
            raise InputError(
                f"{foreign[0]} is not as relgraph wrote it, and will not be overwritten: choose another --out"
            )

    def check(self, name: str, video: bool = False, detections: bool = False) -> None:
        """Refuse, before any work is done, a result that would replace anything but an earlier one of its kind."""
        text = self.path / f"{name}.txt"
        self.protect([text, text.with_suffix(".mp4")][: 1 + video], self._own_files(name))
        if text.exists() and text.stat().st_size:
            with text.open("rb") as file:
                if (file.readline().split(b",")[1] == b"-1") != detections:
                    held = "tracks" if detections else "saved detections"
                    raise InputError(f"{text} holds {held}, and will not be overwritten: choose another --out")

    def publish(self, text: Path, info: ResultInfo) -> list[Path]:
        """Move a result in from a scratch folder, with any overlay beside it, and return where those now are.

        It replaces all that earlier runs left under its name. One that is not complete leaves an earlier result
        alone, and stands beside it as ``<name>.partial``.
        """
        name, video = text.stem, text.with_suffix(".mp4")
        replace(info, video=file_checksum(video) if video.exists() else None).write(text)
        written = [suffix for suffix in SUFFIXES if text.with_suffix(suffix).exists()]
        names = (name + ".partial" * marks for marks in count(1))
        partial = list(takewhile(lambda each: self._holds(each, SUFFIXES), names))
        stale = [file for each in partial if not self._is_complete(each) for file in self._own_files(each)]
        if info.complete or not self._holds(name, [".txt"]):
            stale += self._own_files(name)
            self.protect([self.path / f"{name}{suffix}" for suffix in written], stale)
        for file in stale:
            if file.name != text.name:  # that one is replaced in one step
                file.unlink()
        while not info.complete and self._holds(name, written):
            name += ".partial"
        return [text.with_suffix(suffix).replace(self.path / f"{name}{suffix}") for suffix in written]

    def add_overlay(self, text: Path, video: Path, info: ResultInfo) -> None:
        """Move an overlay, if there is one, beside a result that was published without it. It replaces nothing."""
        if video.exists() and not text.with_suffix(".mp4").exists():
            replace(info, video=file_checksum(video)).write(text)
            video.replace(text.with_suffix(".mp4"))

    def _own_files(self, name: str) -> list[Path]:
        """Those of a result's files that are as relgraph wrote them. Without a side file, their form tells."""
        text, side, video = (self.path / f"{name}{suffix}" for suffix in SUFFIXES)
        info = ResultInfo.read(text)
        own = [side] if side.is_file() else []
        if info or (text.is_file() and not own and has_rows(text, RESULT_ROW)):
            own.append(text)
        if own and video.is_file():
            from relgraph.data.video import has_writers_form

            if info.video == file_checksum(video) if info else has_writers_form(video):
                own.append(video)
        return [] if self._is_input(text) else [file for file in own if not self._is_input(file)]

    def _holds(self, name: str, suffixes: Iterable[str]) -> bool:
        return any((self.path / f"{name}{suffix}").exists() for suffix in suffixes)

    def _is_complete(self, name: str) -> bool:
        info = ResultInfo.read(self.path / f"{name}.txt")
        return info is not None and info.complete

    def _is_input(self, file: Path) -> bool:
        return file.exists() and any(map(file.samefile, self.inputs))


def has_rows(path: Path, row: re.Pattern[bytes], header: str = "") -> bool:
    """Whether a file holds this header, and then only lines of this form."""
    with path.open("rb") as file:
        return file.read(len(header)) == header.encode() and all(map(row.fullmatch, file))
