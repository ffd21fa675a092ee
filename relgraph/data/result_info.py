"""``<name>.relgraph.json``: what a result of ``track``, ``link`` or ``detect`` has no column for."""

import json
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from relgraph.errors import InputError
from relgraph.files import file_checksum, replacing
from relgraph.formats import FORMAT_VERSION, check_format

log = logging.getLogger(__name__)

INFO_SUFFIX = ".relgraph.json"


@dataclass(frozen=True)
class ResultInfo:
    """The sequence that a result came from.

    Attributes:
        frame_rate: Frames a second.
        frames: The numbers of the frames that were finished, with or without a box.
        image_size: Width and height in pixels, when known.
        class_names: The name of each class number that has one.
        times: Each frame's time in seconds, when the frames are not evenly spaced.
        complete: False if the run was interrupted.
        video: The checksum of the overlay that was written with the result, if one was.
        online: False if a frame's boxes may depend on a later frame.
    """

    frame_rate: float
    frames: range
    image_size: tuple[int, int] | None = None
    class_names: dict[int, str] = field(default_factory=dict)
    times: np.ndarray | None = None
    complete: bool = True
    video: str | None = None
    online: bool = True

    @classmethod
    def read(cls, result: str | Path) -> Self | None:
        """What is known of a result file. None if it has no side file, or has changed since that was written."""
        path = Path(result).with_suffix(INFO_SUFFIX)
        if not (path.is_file() and Path(result).is_file()):
            return None
        try:
            fields = json.loads(path.read_text(encoding="utf-8"))
            check_format(path, fields["format"])
            if fields["checksum"] != file_checksum(result):
                log.warning("%s is not the file that %s describes, so that is not used", result, path.name)
                return None
            return cls(
                float(fields["frame_rate"]),
                range(fields["first_frame"], fields["last_frame"] + 1),
                fields["image_size"] and tuple(fields["image_size"]),
                {int(number): name for number, name in fields["class_names"].items()},
                None if fields["times"] is None else np.array(fields["times"], float),
                fields["complete"],
                fields["video"],
                fields.get("online", True),
            )
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged, or was not written by relgraph: move it away") from error

    def write(self, result: str | Path) -> None:
        """Write the side file of a result file that is already there."""
        fields = {
            "format": FORMAT_VERSION,
            "checksum": file_checksum(result),
            "video": self.video,
            "complete": self.complete,
            "online": self.online,
            "frame_rate": self.frame_rate,
            "first_frame": self.frames.start,
            "last_frame": self.frames.stop - 1,
            "image_size": self.image_size,
            "class_names": {int(number): name for number, name in self.class_names.items()},
            "times": None if self.times is None else self.times.round(6).tolist(),
        }
        with replacing(Path(result).with_suffix(INFO_SUFFIX)) as scratch:
            scratch.write_text(json.dumps(fields) + "\n", encoding="utf-8")
