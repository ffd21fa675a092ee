"""A frame's detections, checked and in one form."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from relgraph.appearance.embeddings import unit
from relgraph.data.limits import MAX_BOXES_PER_FRAME
from relgraph.errors import InputError

MAX_COORDINATE = 1e7


@dataclass(frozen=True)
class Detections:
    """Boxes as corners, with their scores, their classes, and their rows in the caller's arrays.

    Embeddings, if there are any, have unit length, or are zeros where the caller's were not finite.
    """

    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    rows: np.ndarray
    embeddings: np.ndarray | None = None

    @classmethod
    def of(cls, boxes: Any, scores: Any = None, classes: Any = None, embeddings: Any = None) -> Self:
        """Copy arrays, tensors or lists. Absent scores become 1, and absent classes -1."""
        boxes = as_array(boxes, "boxes")
        if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
            raise InputError(f"boxes must have shape (N, 4), as x1, y1, x2, y2; got {boxes.shape}")
        boxes = boxes.reshape(-1, 4)
        if len(boxes) > MAX_BOXES_PER_FRAME:
            raise InputError(f"{len(boxes)} boxes in one frame; the limit is {MAX_BOXES_PER_FRAME}")

        def column(values: Any, name: str, absent: int) -> np.ndarray:
            array = np.full(len(boxes), float(absent)) if values is None else as_array(values, name).ravel()
            if len(array) != len(boxes):
                raise InputError(f"{len(boxes)} boxes but {len(array)} {name}")
            return array

        labels = column(classes, "classes", -1)
        if classes is not None and (labels != labels.round()).any():
            raise InputError("classes must be whole numbers; were scores and classes swapped?")
        return cls(
            boxes,
            column(scores, "scores", 1),
            labels.astype(np.int64),
            np.arange(len(boxes)),
            _embeddings(embeddings, len(boxes)),
        )

    @classmethod
    def unlabelled(cls, boxes: np.ndarray) -> Self:
        """A detector's own boxes, which have no class and no row among the caller's."""
        absent = np.full(len(boxes), -1)
        return cls(boxes, np.ones(len(boxes)), absent, absent)

    @classmethod
    def concatenate(cls, *parts: Self) -> Self:
        """All rows of all parts, in order. Several parts lose their embeddings."""
        columns = ((part.boxes, part.scores, part.classes, part.rows) for part in parts)
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*columns, strict=True)))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: np.ndarray) -> Self:
        embeddings = None if self.embeddings is None else self.embeddings[rows]
        return type(self)(self.boxes[rows], self.scores[rows], self.classes[rows], self.rows[rows], embeddings)

    def usable(self) -> np.ndarray:
        """Which rows have finite numbers and an area."""
        low, high = self.boxes[:, :2], self.boxes[:, 2:]
        return ((high > low) & (low > -MAX_COORDINATE) & (high < MAX_COORDINATE)).all(axis=1) & np.isfinite(self.scores)

    def check_format(self, accepted: int, dropped: int) -> None:
        """Refuse boxes that are plainly not corners in pixels, given how many earlier ones were fine or not."""
        inverted = int((self.boxes[:, 2:] < self.boxes[:, :2]).any(axis=1).sum())
        if inverted and 2 * (inverted + dropped) > len(self) + accepted + dropped:
            raise InputError("most boxes have x2 < x1 or y2 < y1: they look like x, y, width, height, not corners")
        if not accepted and len(self) and 0 < np.abs(self.boxes).max() <= 1.5:
            raise InputError("the coordinates lie in 0-1: multiply them by the image's width and height to get pixels")


def _embeddings(values: Any, count: int) -> np.ndarray | None:
    array = None if values is None else as_array(values, "embeddings")
    if array is None or not (count or array.size):
        return None
    if array.ndim != 2 or len(array) != count or not array.size:
        raise InputError(f"embeddings must have a row for each of the {count} boxes; got the shape {array.shape}")
    return unit(np.where(np.isfinite(array).all(axis=1, keepdims=True), array, 0)).astype(np.float32)


def as_array(values: Any, name: str) -> np.ndarray:
    """A float64 copy of an array, a list, or a tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double().numpy()
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
