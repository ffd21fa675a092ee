"""MOTChallenge's ``seqinfo.ini``."""

import configparser
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from relgraph.data.limits import MAX_FRAME, check_image_size
from relgraph.errors import InputError
from relgraph.files import replacing


@dataclass(frozen=True)
class SequenceInfo:
    """What a sequence's folder states about it. Anything may be left unsaid."""

    frame_rate: float | None = None
    length: int | None = None
    image_size: tuple[int, int] | None = None
    image_folder: str = "img1"

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read ``folder/seqinfo.ini``, if there is one."""
        path = folder / "seqinfo.ini"
        if not path.exists():
            return cls()
        parser = configparser.ConfigParser(interpolation=None)
        try:
            parser.read_string(path.read_text(encoding="utf-8-sig", errors="replace"))
            rate = parser.getfloat("Sequence", "frameRate", fallback=None)
            length, width, height = (
                parser.getint("Sequence", key, fallback=None) for key in ("seqLength", "imWidth", "imHeight")
            )
        except (configparser.Error, ValueError) as error:
            raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from error
        if length is not None and not 0 < length <= MAX_FRAME:
            raise InputError(f"{path}: seqLength is {length}, but must be 1 to {MAX_FRAME:,}")
        size = (width, height) if width and height else None
        if size:
            check_image_size(size, path)
        return cls(rate, length, size, parser.get("Sequence", "imDir", fallback=cls.image_folder))

    def write(self, folder: Path) -> None:
        """Write ``folder/seqinfo.ini``."""
        width, height = self.image_size or (None, None)
        values = {
            "name": folder.name,
            "imDir": self.image_folder,
            "frameRate": self.frame_rate and f"{self.frame_rate:.10g}",
            "seqLength": self.length,
            "imWidth": width,
            "imHeight": height,
            "imExt": ".jpg",
        }
        with replacing(folder / "seqinfo.ini") as scratch:
            lines = [f"{key}={value}\n" for key, value in values.items() if value]
            scratch.write_text("".join(["[Sequence]\n", *lines]), encoding="utf-8")
