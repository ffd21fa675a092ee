"""The boxes of a whole sequence."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class BoxTable:
    """Detections, tracks or ground truth: one box a row.

    Attributes:
        frames: Frame numbers, ``(N,)`` integers.
        boxes: Corners in pixels, ``(N, 4)``.
        ids: Identities; -1 for detections.
        scores: Confidences. In ground truth, 0 marks a box that is not scored.
        classes: Class numbers; -1 when unknown.
        visibility: The share of the box that can be seen; -1 when unknown, and 0 for a track's predicted box.
    """

    frames: np.ndarray
    boxes: np.ndarray
    ids: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    visibility: np.ndarray

    @classmethod
    def of(
        cls, frames: Any, boxes: Any, ids: Any = -1, scores: Any = 1, classes: Any = -1, visibility: Any = -1
    ) -> Self:
        """Build a table from arrays or lists. A single value fills its column."""
        boxes = np.asarray(boxes, float).reshape(-1, 4)

        def column(values: Any, dtype: type) -> np.ndarray:
            return np.full(len(boxes), values, dtype)

        return cls(
            column(frames, np.int64),
            boxes,
            column(ids, np.int64),
            column(scores, float),
            column(classes, np.int64),
            column(visibility, float),
        )

    @classmethod
    def concatenate(cls, tables: Iterable[Self]) -> Self:
        """All rows of all tables, in order."""
        parts = [cls.of([], []), *tables]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def by_frame(self, frames: Iterable[int]) -> Iterator[Self]:
        """The rows of each of the given frames in turn; an empty table for a frame that has none."""
        ordered = self[np.argsort(self.frames, kind="stable")]
        for frame in frames:
            yield ordered[slice(*ordered.frames.searchsorted((frame, frame + 1)))]

    def rows_by_frame(self, frames: np.ndarray) -> list[np.ndarray]:
        """The numbers of the rows of each of the given frames."""
        order = np.argsort(self.frames, kind="stable")
        starts, stops = self.frames[order].searchsorted([frames, frames + 1]).tolist()
        return [order[start:stop] for start, stop in zip(starts, stops, strict=True)]

    def people(self) -> Self:
        """The rows of ground truth that MOTChallenge scores: pedestrians that are not marked to be ignored."""
        return self[(self.scores != 0) & np.isin(self.classes, (-1, 1))]
