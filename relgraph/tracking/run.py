"""Running a tracker or a detector over a sequence."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import count, repeat
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.detections import Detections
from relgraph.tracking.result import Tracks
from relgraph.tracking.stream import Stream

if TYPE_CHECKING:
    from relgraph.tracking.relation.multi import MultiStreamTracker

log = logging.getLogger(__name__)

Detect = Callable[[np.ndarray], tuple[Any, ...]]
Update = tuple[int, dict[str, Any]]
Frames = Iterable[tuple[int, Any, Any]]  # each frame's number, its image or None, and its boxes


class OfflineTracker(Protocol):
    """Sees all of a sequence's detections before it answers."""

    def track(self, detections: BoxTable) -> BoxTable: ...


def join(frames: Frames) -> BoxTable:
    """The boxes of all frames."""
    return BoxTable.concatenate(table for _, _, table in frames)


def track_sequence(
    tracker: OnlineTracker | OfflineTracker,
    sequence: Sequence,
    detector: Detect | None = None,
    collect: Callable[[Frames], BoxTable] = join,
    images: bool = False,
) -> BoxTable:
    """All tracks of a sequence: from ``detector`` if given, else its detections, else the tracker's own detector.

    ``collect`` joins the frames as they come: with their tracks, or for an offline tracker their detections. It gets
    their images if anything reads them, or ``images`` asks for them.
    """
    if not isinstance(tracker, OnlineTracker):
        return tracker.track(collect(read_frames(sequence, detector)))
    frames = follow(tracker, sequence, detector, images)
    return collect((number, image, tracks.table(number)) for number, image, tracks in frames)


def follow(
    tracker: OnlineTracker, sequence: Sequence, detector: Detect | None = None, images: bool = False
) -> Iterator[tuple[int, Any, Tracks]]:
    """Yield each frame's number, its image and its tracks.

    Images are read only if the tracker uses them, ``detector`` needs them, or ``images`` asks for them. When they are
    not, frames with neither a box nor a live track pass at no cost, and are not yielded.
    """
    images = images or tracker.needs_images or (tracker.uses_images and sequence.footage is not None)
    for number, arguments in _updates(tracker.stream, sequence, detector, images):
        try:
            tracks = tracker.update(**arguments)
        except InputError as error:
            raise InputError(f"{sequence.name}, frame {number}: {error}") from error
        yield number, arguments.get("image"), tracks


def follow_together(
    tracker: "MultiStreamTracker", sequences: list[Sequence], quiet: bool = False
) -> Iterator[tuple[str, int, Tracks]]:
    """Yield the name, the number and the tracks of each frame of sequences with detections, which run side by side."""
    streams = [tracker.add(each.name, each.frame_rate, each.image_size) for each in sequences]
    for stream in streams:
        stream.quiet = quiet
    pending = {
        each.name: _updates(stream, each, None, each.footage is not None)
        for stream, each in zip(streams, sequences, strict=True)
    }
    while frames := {name: frame for name, updates in pending.items() if (frame := next(updates, None))}:
        results = tracker.update({name: arguments for name, (_, arguments) in frames.items()})
        yield from ((name, number, results[name]) for name, (number, _) in frames.items())


def read_frames(
    sequence: Sequence, detector: Detect | None = None, images: bool = False
) -> Iterator[tuple[int, Any, BoxTable | None]]:
    """Yield each frame's number, image and detections, or without images only the frames that have detections."""
    table = sequence.detections
    if detector is None and not images:
        if table is None:
            raise InputError(f"{sequence.name} has no detections")
        numbers = [number for number in np.unique(table.frames).tolist() if number in sequence.frames]
        yield from zip(numbers, repeat(None), table.by_frame(numbers))
        return
    if sequence.footage is None:
        raise InputError(f"{sequence.name} has no images to look at")
    from relgraph.data.video import prefetch

    given = repeat(None) if table is None else table.by_frame(count(sequence.frames.start))
    number = sequence.frames.start - 1
    with closing(prefetch(sequence.footage)) as footage:
        for number, image, found in zip(count(sequence.frames.start), footage, given):
            yield number, image, found if detector is None else _detect(detector, image, number)
    if table is not None and (late := (table.frames > number).sum()):
        log.warning("%s ends at frame %d, so %d later detections were left out", sequence.name, number, late)


def _updates(stream: Stream, sequence: Sequence, detector: Detect | None, images: bool) -> Iterator[Update]:
    """The number of each frame that a stream has to see, and the arguments of its ``update``."""
    upcoming = sequence.frames.start
    for number, image, found in read_frames(sequence, detector, images):
        yield from _wait(stream, sequence, range(upcoming, number))
        given = {} if found is None else {"boxes": found.boxes, "scores": found.scores, "classes": found.classes}
        yield number, given | {"image": image, "timestamp": _timestamp(sequence, number)}
        upcoming = number + 1
    if detector is None and not images:
        yield from _wait(stream, sequence, range(upcoming, sequence.frames.stop))


def _wait(stream: Stream, sequence: Sequence, frames: range) -> Iterator[Update]:
    """Let frames without boxes pass. Once the last track has ended, only the clock moves."""
    for number in frames:
        if not len(stream.tracks):
            stream.idle(frames.stop - number, _timestamp(sequence, frames.stop - 1))
            return
        yield number, {"boxes": [], "timestamp": _timestamp(sequence, number)}


def _timestamp(sequence: Sequence, number: int) -> float | None:
    return None if sequence.times is None else float(sequence.seconds(number))


def _detect(detector: Detect, image: np.ndarray, number: int) -> BoxTable:
    answer = detector(image)
    if not isinstance(answer, tuple) or len(answer) not in (2, 3):
        raise InputError(
            f"a detector must return a tuple, (boxes, scores) or (boxes, scores, classes); got {type(answer).__name__}"
        )
    found = Detections.of(*answer)
    return BoxTable.of(number, found.boxes, scores=found.scores, classes=found.classes)
