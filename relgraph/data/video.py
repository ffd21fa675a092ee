"""Decoding and encoding video with PyAV."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

import av
import numpy as np

from relgraph.data.limits import check_image_size
from relgraph.errors import InputError
from relgraph.files import replacing

log = logging.getLogger(__name__)

Item = TypeVar("Item")
BT601 = 6  # FFmpeg's code for the matrix it converts RGB with; browsers assume another unless told


@dataclass(frozen=True)
class VideoFile:
    """Footage in a video file, decoded upright and in display order.

    Attributes:
        path: The file.
        size: Width and height after any rotation tag is applied.
        frame_rate: The mean rate, when the file states one.
        length: The number of frames that the file claims, or an estimate.
        times: Each frame's time in seconds from the first, or None when they are evenly spaced.
    """

    path: Path
    size: tuple[int, int]
    frame_rate: float | None
    length: int
    times: np.ndarray | None = None

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Read a video's properties from its header and first frame."""
        try:
            with _open(path) as container:
                if not container.streams.video:
                    raise InputError(f"{path} has no video stream")
                stream = container.streams.video[0]
                first = next(container.decode(stream), None)
                if first is None:
                    raise InputError(f"{path} has no frame that can be decoded")
                check_image_size((first.width, first.height), path)
                size = (first.height, first.width) if _quarter_turns(first) % 2 else (first.width, first.height)
                rate = float(stream.average_rate or stream.guessed_rate or 0)
                length = stream.frames or round((container.duration or 0) / av.time_base * rate)
                return cls(Path(path), size, rate or None, max(length, 1))
        except av.FFmpegError as error:
            raise InputError(f"{path} cannot be read as a video: {error.strerror}") from error

    def __iter__(self) -> Iterator[np.ndarray]:
        for frame in self._decode():
            turns = _quarter_turns(frame)
            width, height = self.size[::-1] if turns % 2 else self.size
            yield np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24", width=width, height=height), turns))

    def count_frames(self) -> int:
        """How many frames decode, whatever the file claims."""
        return sum(1 for _ in self._decode())

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Every frame that decodes, with a notice at the end if the file is damaged or shorter than it claims."""
        decoded, packets, seconds, damaged = 0, 0, 0.0, False
        with _open(self.path) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            try:
                for packet in container.demux(stream):
                    packets += packet.size > 0
                    damaged |= packet.is_corrupt
                    for frame in packet.decode():
                        decoded, seconds = decoded + 1, frame.time or seconds
                        yield frame
            except av.FFmpegError:
                damaged = True
            stated_seconds = (container.duration or 0) / av.time_base
            ends_early = packets < stream.frames if stream.frames else seconds < stated_seconds - 1
        if damaged or ends_early:
            log.warning("%s is cut off or damaged: %d of about %d frames were decoded", self.path, decoded, self.length)


def _open(path: str | Path) -> "av.container.InputContainer":
    return av.open(str(Path(path).absolute()))  # absolute, so a colon names no protocol


def _quarter_turns(frame: av.VideoFrame) -> int:
    """How many times a frame must be turned anticlockwise to be upright."""
    return round(frame.rotation / 90) % 4


@contextmanager
def video_writer(path: str | Path, frame_rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends an RGB frame to an H.264 MP4 that browsers play.

    The file appears when the block ends without an error. An odd width or height
    gains one repeated line, which this pixel format needs.
    """
    rate = Fraction(frame_rate).limit_denominator(1001)
    with replacing(path) as scratch, av.open(str(scratch.absolute()), "w", "mp4", {"movflags": "faststart"}) as output:
        stream = output.add_stream("libx264", rate, {"preset": "veryfast", "crf": "21"})
        codec = stream.codec_context
        codec.pix_fmt, codec.colorspace, codec.thread_type = "yuv420p", BT601, "AUTO"

        def write(image: np.ndarray) -> None:
            height, width, _ = image.shape
            if height % 2 or width % 2:
                image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            if not codec.is_open:
                codec.height, codec.width, _ = image.shape
            output.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))

        yield write
        if not codec.is_open:
            raise InputError(f"there are no frames to write to {path}")
        output.mux(stream.encode())


def prefetch(items: Iterable[Item], depth: int = 4) -> Generator[Item, None, None]:
    """Yield ``items`` while a thread works out the next ``depth``, so that decoding overlaps with their use.

    An error is raised where its item would have come. The thread ends when this generator is closed.
    """
    iterator = iter(items)

    def take_one() -> list[Item]:
        return list(islice(iterator, 1))

    with ThreadPoolExecutor(1) as worker:
        ahead = deque(worker.submit(take_one) for _ in range(depth))
        while taken := ahead.popleft().result():
            ahead.append(worker.submit(take_one))
            yield taken[0]
