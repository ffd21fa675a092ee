"""Running a tracker or a detector over a sequence."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count, repeat
from typing import Any

import numpy as np

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.detections import Detections
from relgraph.tracking.result import Tracks

log = logging.getLogger(__name__)

Detect = Callable[[np.ndarray], tuple[Any, ...]]


def track_sequence(tracker: OnlineTracker, sequence: Sequence, detector: Detect | None = None) -> BoxTable:
    """All tracks of a sequence: from ``detector`` if given, else its detections, else the tracker's own detector."""
    return BoxTable.concatenate(tracks.table(number) for number, _, tracks in follow(tracker, sequence, detector))


def follow(
    tracker: OnlineTracker, sequence: Sequence, detector: Detect | None = None, images: bool = False
) -> Iterator[tuple[int, Any, Tracks]]:
    """Yield each frame's number, its image and its tracks.

    Images are read only if the tracker uses them, ``detector`` needs them, or ``images`` asks for them. When they are
    not, frames with neither a box nor a live track pass at no cost, and are not yielded.
    """
    upcoming = sequence.frames.start
    images = images or tracker.needs_images or (tracker.uses_images and sequence.footage is not None)
    for number, image, found in read_frames(sequence, detector, images):
        yield from _wait(tracker, sequence, range(upcoming, number))
        given = () if found is None else (found.boxes, found.scores, found.classes)
        try:
            tracks = tracker.update(*given, image=image, timestamp=_timestamp(sequence, number))
        except InputError as error:
            raise InputError(f"{sequence.name}, frame {number}: {error}") from error
        yield number, image, tracks
        upcoming = number + 1
    if detector is None and not images:
        yield from _wait(tracker, sequence, range(upcoming, sequence.frames.stop))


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


def _wait(tracker: OnlineTracker, sequence: Sequence, frames: range) -> Iterator[tuple[int, None, Tracks]]:
    """Let frames without boxes pass. Once the last track has ended, only the clock moves."""
    for number in frames:
        if not len(tracker.tracks):
            tracker.stream.idle(frames.stop - number, _timestamp(sequence, frames.stop - 1))
            return
        yield number, None, tracker.update([], timestamp=_timestamp(sequence, number))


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
