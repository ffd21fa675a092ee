"""Running an online tracker over a sequence."""

from collections.abc import Iterator
from itertools import count, repeat
from typing import Any

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.result import Tracks


def follow(tracker: OnlineTracker, sequence: Sequence) -> Iterator[tuple[int, Any, Tracks]]:
    """Yield each frame's number, its image if the tracker looks at images, and its tracks."""
    images: Any = repeat(None)
    if tracker.needs_images:
        if sequence.footage is None:
            raise InputError(f"{sequence.name} has no images, which {type(tracker).__name__} needs")
        images = sequence.footage
    numbers = count(sequence.frames.start) if tracker.needs_images else sequence.frames
    given = None if sequence.detections is None else sequence.detections.by_frame(count(sequence.frames.start))
    for number, image in zip(numbers, images, strict=False):
        if given is None:
            yield number, image, tracker.update(image=image)
        else:
            found = next(given)
            yield number, image, tracker.update(found.boxes, found.scores, found.classes, image=image)


def track_sequence(tracker: OnlineTracker, sequence: Sequence) -> BoxTable:
    """All tracks of a sequence, from its detections if it has any and else from the tracker's own detector."""
    return BoxTable.concatenate(tracks.table(number) for number, _, tracks in follow(tracker, sequence))
