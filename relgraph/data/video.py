"""Decoding and encoding video with PyAV."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, repeat
from pathlib import Path
from typing import Self, TypeVar

import av
import numpy as np

from relgraph.data.limits import check_image_size
from relgraph.data.timeline import Timeline, demux
from relgraph.errors import InputError
from relgraph.files import replacing

log = logging.getLogger(__name__)

Item = TypeVar("Item")
BT601 = 6  # FFmpeg's code for the matrix it converts RGB with; browsers assume another unless told
TICK = Fraction(1, 90_000)  # seconds


@dataclass(frozen=True)
class VideoFile:
    """Footage in a video file, as a player shows it: upright, in order, and with a lost frame's predecessor repeated.

    Attributes:
        path: The file.
        size: Width and height after any rotation tag is applied.
        timeline: When its frames are shown.
        orientation: Whether to swap rows and columns, and then the step along each: -1 mirrors.
    """

    path: Path
    size: tuple[int, int]
    timeline: Timeline
    orientation: tuple[bool, int, int]

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Read a video's properties from its first frame and the stamps of the others."""
        try:
            with _open(path) as container:
                if not container.streams.video:
                    raise InputError(f"{path} has no video stream")
                first = next(filter(None, _decode(container)), None)
                if first is None:
                    raise InputError(f"{path} has no frame that can be decoded")
            check_image_size((first.width, first.height), path)
            with _open(path) as container:
                timeline = Timeline.read(container, first)
        except av.FFmpegError as error:
            raise InputError(f"{path} cannot be read as a video: {error.strerror}") from error
        if timeline.cut_off:
            log.warning("%s is cut off: it ends after %d frames", path, timeline.length)
        orientation = _orientation(first)
        size = (first.height, first.width) if orientation[0] else (first.width, first.height)
        return cls(Path(path), size, timeline, orientation)

    @property
    def frame_rate(self) -> float | None:
        """The mean rate, if the file tells."""
        return self.timeline.frame_rate

    @property
    def length(self) -> int:
        """The number of frames."""
        return self.timeline.length

    @property
    def times(self) -> np.ndarray | None:
        """Each frame's time in seconds from the first, or None when they are evenly spaced."""
        return self.timeline.times

    @property
    def cut_off(self) -> bool:
        """Whether the file ends before it says it does."""
        return self.timeline.cut_off

    def __iter__(self) -> Iterator[np.ndarray]:
        swapped, down, across = self.orientation
        width, height = self.size[::-1] if swapped else self.size
        for frame in self._frames():
            image = frame.to_ndarray(format="rgb24", width=width, height=height)
            yield np.ascontiguousarray((image.swapaxes(0, 1) if swapped else image)[::down, ::across])

    def _frames(self) -> Iterator[av.VideoFrame]:
        """A frame for each place in the timeline, with a notice at the end if the file is damaged."""
        stamps, count, previous, damaged = self.timeline.stamps, 0, None, False
        with _open(self.path) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            for frame in _decode(container):
                if frame is None:
                    damaged = True
                    continue
                stamp = frame.dts if container.format.name == "avi" else frame.pts  # an AVI has no display stamps
                place = count if stamps is None or stamp is None else int(stamps[:-1].searchsorted(stamp))
                yield from repeat(previous or frame, place - count)
                yield frame
                count, previous = max(count, place) + 1, frame
        if damaged and not self.cut_off:
            log.warning("%s is damaged: a frame that cannot be decoded is shown as the one before it", self.path)


def _open(path: str | Path) -> "av.container.InputContainer":
    return av.open(str(Path(path).absolute()))  # absolute, so a colon names no protocol


def _decode(container: "av.container.InputContainer") -> Iterator[av.VideoFrame | None]:
    """Every frame that decodes, and None wherever there is damage."""
    stream = container.streams.video[0]
    try:
        for packet in demux(container):
            if packet.stream is stream:
                try:
                    yield from [None] * packet.is_corrupt + packet.decode()
                except av.FFmpegError:
                    yield None
    except av.FFmpegError:
        yield None


def _orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Read a display matrix, which shows the pixel at ``(x, y)`` at ``(a x + c y, b x + d y)``."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    swapped = abs(b) > abs(a)
    down, across = (b, c) if swapped else (d, a)
    return swapped, -1 if down < 0 else 1, -1 if across < 0 else 1


def has_writers_form(path: Path) -> bool:
    """Whether a file has exactly the streams and the encoder's settings of :func:`video_writer`."""
    try:
        with _open(path) as container:
            streams, start = container.streams, bytes(next(container.demux(), b""))
            alone = len(streams) == len(streams.video) == 1 and streams.video[0].codec_context.colorspace == BT601
            return alone and b" subme=2 " in start and b" crf=21.0 " in start  # x264 lists its settings there
    except av.FFmpegError:
        return False


@contextmanager
def video_writer(path: str | Path, frame_rate: float) -> Iterator[Callable[..., None]]:
    """Yield a function that appends an RGB frame to an H.264 MP4 that browsers play.

    For uneven frames, give the function each one's time in seconds too. The file appears when the block
    ends without an error. An odd width or height gains one repeated line, which this pixel format needs.
    """
    rate = Fraction(frame_rate).limit_denominator(1001)
    with replacing(path) as scratch, av.open(str(scratch.absolute()), "w", "mp4", {"movflags": "faststart"}) as output:
        stream = output.add_stream("libx264", rate, {"preset": "veryfast", "crf": "21"})
        codec = stream.codec_context
        codec.pix_fmt, codec.colorspace, codec.thread_type = "yuv420p", BT601, "AUTO"

        def write(image: np.ndarray, seconds: float | None = None) -> None:
            height, width, _ = image.shape
            if height % 2 or width % 2:
                image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            if not codec.is_open:
                codec.height, codec.width, _ = image.shape
                codec.time_base = 1 / rate if seconds is None else TICK
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            if seconds is not None:
                frame.pts, frame.time_base = round(seconds / TICK), TICK
            output.mux(stream.encode(frame))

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
