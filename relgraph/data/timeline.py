"""When a video's frames are shown, found from its packets without decoding them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import av
import numpy as np

ROUNDING = 1.5e-3  # seconds: Matroska and FLV keep whole milliseconds
SHORTEST_FRAME = 1e-4  # seconds between two frames that have the same stamp
AVI_CHUNK_HEADER = 8  # bytes


@dataclass(frozen=True)
class Timeline:
    """A video's frames in display order.

    Attributes:
        length: How many there are.
        frame_rate: Their mean rate, if the file tells.
        times: Their times in seconds from the first, or None when they are evenly spaced.
        stamps: What the decoder stamps each one with, or None if that cannot be relied on.
        cut_off: Whether the file ends before it says it does.
    """

    length: int
    frame_rate: float | None
    times: np.ndarray | None
    stamps: np.ndarray | None
    cut_off: bool

    @classmethod
    def read(cls, container: "av.container.InputContainer", first: av.VideoFrame) -> Self:
        """Go through a newly opened file, whose first frame that decodes is ``first``."""
        stream, is_avi = container.streams.video[0], container.format.name == "avi"
        is_raw = bool(container.format.flags & av.format.Flags.no_timestamps.value)
        stated = float(stream.codec_context.framerate or (0 if is_raw else stream.average_rate or 0)) or None
        packets, end = [], 0.0
        try:
            for packet in demux(container):
                if packet.pts is not None and packet.time_base:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream is stream and packet.size:
                    packets.append((packet.pts, packet.dts, packet.is_discard))
        except av.FFmpegError:
            pass  # decoding stops at the same place, and says so
        shown, decoded, discarded = np.array(packets, float).reshape(-1, 3).T  # None becomes NaN
        cut_off = len(packets) < stream.frames if stream.frames else end < (container.duration or 0) / av.time_base - 1
        stamps = np.sort(shown[(discarded == 0) & ~(shown < (first.pts or -np.inf))])
        restarts = container.format.flags & av.format.Flags.ts_discont.value and (np.diff(decoded) < 0).any()

        if is_avi and len(decoded) > 1 and (step := np.diff(decoded).min()) > 0:
            cut_off = decoded[-1] + step < stream.frames
            stamps = decoded - decoded[0] + (first.dts or 0)
            if not (np.diff(stamps) % step).any() and step * stream.time_base > ROUNDING:
                stamps = np.arange(stamps[0], stamps[-1] + step, step)  # a player repeats a frame over a hole
        elif first.interlaced_frame and stated and container.duration and not stream.frames:
            return cls(round(container.duration / av.time_base * stated), stated, None, None, cut_off)  # maybe fields
        elif is_raw or restarts or np.isnan(stamps).any() or len(np.unique(stamps)) < 2:
            return cls(max(len(stamps), 1), stated, None, None, cut_off)

        times, steps = (stamps - stamps[0]) * float(stream.time_base or 0), np.arange(len(stamps))
        mean = float(steps[-1] / times[-1])
        for rate in (float(stream.guessed_rate or mean), float(stream.average_rate or mean), mean):
            if np.abs(times - steps / rate).max() < ROUNDING:
                return cls(len(stamps), rate, None, stamps, cut_off)
        rising = np.maximum.accumulate(times - steps * SHORTEST_FRAME) + steps * SHORTEST_FRAME
        return cls(len(stamps), mean, rising, stamps, cut_off)


def demux(container: "av.container.InputContainer") -> Iterator[av.Packet]:
    """The packets of all streams. An AVI's are stamped by its index, since FFmpeg loses count where it is damaged."""
    stream = container.streams.video[0]
    is_avi = container.format.name == "avi"
    index = {entry.pos + AVI_CHUNK_HEADER: entry.timestamp for entry in stream.index_entries} if is_avi else {}
    for packet in container.demux():
        if packet.stream is stream and packet.pos in index and packet.dts != index[packet.pos]:
            packet.dts, packet.is_corrupt = index[packet.pos], True
        yield packet
