"""A sequence's tracks as a video, with their relations and groups."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.data.video import video_writer
from relgraph.relations import RelationObserver
from relgraph.relations.stays import Membership
from relgraph.viz.overlay import Overlay, canvas_size

LONGEST_PAUSE = 10  # seconds of an empty canvas; the rest is cut


@contextmanager
def filming(
    path: Path,
    sequence: Sequence,
    observer: RelationObserver,
    groups: pd.DataFrame,
    caption: str = "",
    cut_short: Callable[[], bool] = bool,
) -> Iterator[Callable[[int, np.ndarray | None, BoxTable], None]]:
    """Yield a function that adds a frame, given its number, its image or ``None``, and its tracks.

    The edges are the observer's, and the colours those of ``groups``, which is a table as in ``groups.csv``.
    Labels show the class once there are several. On the blank canvas, frames that are passed over are drawn empty,
    up to the sequence's end unless ``cut_short()``.
    """
    nobody = BoxTable.of([], [])
    overlay = Overlay(sequence.image_size or canvas_size(sequence.detections or nobody), sequence.frame_rate)
    classes = set((sequence.detections or nobody).classes.tolist())
    upcoming, membership = sequence.frames.start, Membership(groups)

    def paint(number: int, image: np.ndarray | None, tracks: BoxTable) -> None:
        seconds = None if sequence.times is None else float(sequence.seconds(number))
        relations = observer.update(tracks.ids, tracks.boxes, timestamp=seconds)
        classes.update(tracks.classes.tolist())
        named = tracks.classes.tolist() if len(classes - {-1}) > 1 else []
        names = [sequence.class_names.get(each, f"class {each}" if each != -1 else "") for each in named]
        members = membership.at(number, tracks.ids.tolist())
        marks = tracks.visibility == 0, relations.edges, members, f"{caption}  frame {number}".strip()
        write(overlay.draw(image, tracks.ids, tracks.boxes, *marks, names), seconds)

    def pause(until: int) -> None:
        for number in range(upcoming, until)[: round(LONGEST_PAUSE * sequence.frame_rate)]:
            paint(number, None, nobody)

    def add(number: int, image: np.ndarray | None, tracks: BoxTable) -> None:
        nonlocal upcoming
        pause(number)
        paint(number, image, tracks)
        upcoming = number + 1

    with video_writer(path, sequence.frame_rate) as write:
        yield add
        if sequence.footage is None and not cut_short():
            pause(max(sequence.frames.stop, sequence.frames.start + 1))
