"""What every online tracker keeps of one video, and the checks that its frames pass."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from relgraph.data.images import as_rgb
from relgraph.errors import InputError
from relgraph.tracking.cadence import Cadence
from relgraph.tracking.detections import Detections, as_array
from relgraph.tracking.result import Tracks
from relgraph.tracking.scores import ScoreStatistics
from relgraph.tracking.settings import check_range
from relgraph.tracking.state import State
from relgraph.tracking.table import Table

log = logging.getLogger(__name__)

EVIDENCE = 5  # boxes, before a notice is given
MOST_OUTSIDE = 0.02  # a larger share of boxes wholly outside the picture means that its size is wrong


@dataclass(frozen=True)
class Frame:
    """The checked input of one ``update``, with its time and the seconds since the frame before."""

    detections: Detections | None
    seconds: float
    time: float
    warp: np.ndarray | None = None
    image: Any = None
    dropped: int = 0


@dataclass
class Counters:
    """What a tracker has been through since it was reset.

    Attributes:
        frames: Calls of ``update``.
        time: The last frame's time in seconds.
        identities: Those given so far.
        accepted: Boxes with finite numbers and an area.
        dropped: The other boxes.
        ignored: Accepted boxes that scored under ``min_score``.
        outside: Those of the rest that lay wholly to the right of the picture or below it.
        skipped: Frames without boxes that were taken as skipped by the detector, and not as misses.
    """

    frames: int = 0
    time: float = 0.0
    identities: int = 0
    accepted: int = 0
    dropped: int = 0
    ignored: int = 0
    outside: int = 0
    skipped: int = 0


def track_table(columns: Mapping[str, Any]) -> Table:
    """An empty table of tracks, with a tracker's own columns after those that all share."""
    return Table(id=0, label=-1, row=-1, gap=0.0, **columns)


class Stream:
    """One video's live tracks, clock and counters, and what it has shown of its detector.

    Args:
        frame_rate: Frames a second.
        image_size: Width and height in pixels, if known.
        min_score: Boxes whose score, as a probability, is under this are ignored.
        columns: The tracker's own columns of ``tracks``, each with its default value.

    Attributes:
        tracks: The live tracks. Every tracker has the columns ``id`` (0 until the track is first reported), ``label``
            (its class), ``row`` (its detection in this frame, or -1) and ``gap`` (seconds since it was seen).
        quiet: Whether to give no notices of boxes under the floor or outside the picture.
    """

    def __init__(
        self, frame_rate: float, image_size: tuple[int, int] | None, min_score: float, columns: dict[str, Any]
    ) -> None:
        check_source(frame_rate, image_size)
        check_range(0, 1, min_score=min_score)
        self.frame_rate, self.image_size, self.min_score = frame_rate, image_size, min_score
        self.tracks = track_table(columns)
        self.columns = columns
        self.counters, self.scores, self.cadence = Counters(), ScoreStatistics(), Cadence(frame_rate)
        self.quiet, self._noticed = False, set[str]()

    def check(
        self,
        boxes: Any = None,
        scores: Any = None,
        classes: Any = None,
        *,
        image: Any = None,
        embeddings: Any = None,
        timestamp: float | None = None,
        warp: Any = None,
    ) -> Frame:
        """The next frame without its unusable boxes, or an error. Nothing changes until it is accepted."""
        detections = None if boxes is None else Detections.of(boxes, scores, classes, embeddings)
        counters, dropped = self.counters, 0
        seconds = self._elapsed(timestamp)
        if detections is not None:
            usable = detections.usable()
            if (dropped := len(usable) - int(np.count_nonzero(usable))) or not counters.accepted:
                detections.check_format(counters.accepted, counters.dropped)
                detections = detections[usable]
        time = counters.time + seconds if timestamp is None else float(timestamp)
        return Frame(
            detections, seconds, time, None if warp is None else _checked_warp(warp), _checked_image(image), dropped
        )

    def accept(self, frame: Frame, scored: bool = True) -> Frame:
        """Move on to a checked frame, and return it without the boxes under the floor, if their scores count."""
        counters, found = self.counters, frame.detections
        counters.frames += 1
        counters.time = frame.time
        counters.dropped += frame.dropped
        self.tracks.gap[:] += frame.seconds
        self.tracks.row[:] = -1
        if isinstance(frame.image, np.ndarray):
            self.image_size = frame.image.shape[1], frame.image.shape[0]
        if found is None or not len(found):
            return frame
        counters.accepted += len(found)
        self.cadence.note(frame.time)
        kept = self._above_floor(found) if scored else found
        self._count_outside(kept.boxes)
        return frame if kept is found else replace(frame, detections=kept)

    def _above_floor(self, detections: Detections) -> Detections:
        """Take in the scores of a frame's detections, and return those that reach ``min_score``."""
        self.scores.observe(detections.scores)
        if self.scores.least >= self.min_score:
            return detections
        kept = self.scores.scale.probabilities(detections.scores) >= self.min_score
        if not (ignored := len(kept) - int(np.count_nonzero(kept))):
            return detections
        self.counters.ignored += ignored
        if self.counters.ignored >= EVIDENCE and 2 * self.counters.ignored > self.counters.accepted:
            self._notice(floor_notice(self.min_score))
        return detections[kept]

    def idle(self, frames: int, timestamp: float | None = None) -> None:
        """Let frames pass that have neither a box nor a live track. The timestamp is the last one's."""
        self.counters.frames += frames
        self.counters.time = self.counters.time + frames / self.frame_rate if timestamp is None else timestamp

    def picture(self) -> tuple[int, int] | None:
        """The image's size, unless the boxes show that it is wrong."""
        counters = self.counters
        return None if counters.outside > MOST_OUTSIDE * (counters.accepted - counters.ignored) else self.image_size

    def report(self, shown: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> Tracks:
        """The result for the tracks in a mask, from all tracks' boxes and scores. Gives new ones their identity."""
        tracks, shown = self.tracks, shown.nonzero()[0]
        ids = tracks.id[shown]
        if not ids.all():
            new = ids == 0
            ids[new] = self.counters.identities + 1 + np.arange(np.count_nonzero(new))
            tracks.id[shown], self.counters.identities = ids, int(ids.max())
        boxes, scores = boxes.take(shown, axis=0).astype(float, copy=False), scores[shown].astype(float, copy=False)
        return Tracks(ids, boxes, scores, tracks.row[shown], tracks.gap[shown] > 0, tracks.label[shown])

    def state(self) -> State:
        """All but the counters."""
        times = {"time": np.array(self.cadence.times)}
        return {"tracks": self.tracks.columns(), "scores": self.scores.state(), "cadence": times}

    def restore(self, path: str | Path, state: State, counters: Mapping[str, Any], **others: Table) -> None:
        """Go on from a state that was read from ``path``, and fill other tables from it. A refusal changes nothing."""
        tables = others | {"tracks": self.tracks}
        if not all(name in state and table.fits(state[name]) for name, table in tables.items()):
            raise InputError(f"{path} was saved by a tracker with another model or other settings")
        for name, table in tables.items():
            table.replace(state[name])
        self.counters, self.cadence = Counters(**counters), Cadence(self.frame_rate)
        self.scores.restore(state["scores"])
        for time in state["cadence"]["time"].tolist():
            self.cadence.note(time)

    def _elapsed(self, timestamp: float | None) -> float:
        if timestamp is not None and not math.isfinite(timestamp):
            raise InputError(f"the timestamp must be a number of seconds; got {timestamp}")
        if timestamp is None or not self.counters.frames:
            return 1 / self.frame_rate
        if timestamp <= self.counters.time:
            raise InputError(f"timestamps must increase; got {timestamp} after {self.counters.time}")
        return float(timestamp - self.counters.time)

    def _count_outside(self, boxes: np.ndarray) -> None:
        if self.image_size is not None and (outside := boxes[:, :2] >= self.image_size).any():
            self.counters.outside += int(np.count_nonzero(outside.any(axis=1)))
            if self.counters.outside >= EVIDENCE and self.picture() is None:
                self._notice(
                    "boxes lie outside the picture of {:g}x{:g}, so they are tracked without it: image_size is "
                    "width, then height, and boxes must be in the frames' own pixels".format(*self.image_size)
                )

    def _notice(self, message: str) -> None:
        if not self.quiet and message not in self._noticed:
            self._noticed.add(message)
            log.warning(message)


def floor_notice(min_score: float) -> str:
    """What to say when the floor takes most boxes."""
    return f"most boxes score under the floor min_score={min_score:g}, and are ignored: lower it if they are real"


def check_source(frame_rate: float, image_size: tuple[int, int] | None = None) -> None:
    """Refuse a frame rate or an image size that no video has."""
    if not 1e-6 <= frame_rate <= 1e6:
        raise InputError(f"the frame rate must be a positive number, from 1e-6 to 1e6; got {frame_rate}")
    if image_size is not None and (len(image_size) != 2 or min(image_size) <= 0):
        raise InputError(f"image_size must be a width and a height in pixels; got {image_size}")


def _checked_image(image: Any) -> Any:
    """Cached features stand in for an image as they are."""
    return image if image is None or hasattr(image, "picture") else as_rgb(image)


def _checked_warp(warp: Any) -> np.ndarray:
    matrix = as_array(warp, "warp")
    if matrix.shape != (2, 3) or not np.isfinite(matrix).all() or np.linalg.det(matrix[:, :2]) <= 0:
        raise InputError(
            f"warp must be a finite 2x3 affine matrix that does not mirror or flatten; got {matrix.tolist()}"
        )
    return matrix
