"""What every online tracker returns for a frame."""

from dataclasses import dataclass

import numpy as np

from relgraph.data.table import BoxTable


@dataclass(frozen=True)
class Tracks:
    """The tracks of one frame, a row each.

    Attributes:
        ids: Identities, counted from 1.
        boxes: Corners in pixels, ``(N, 4)``.
        scores: The tracker's confidence in each box.
        rows: Each track's row among the boxes passed to ``update``; -1 if it has none.
        predicted: True where nothing was seen and the box is the tracker's estimate.
        classes: The class of each track's detections; -1 if none were given.
    """

    ids: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    rows: np.ndarray
    predicted: np.ndarray
    classes: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def table(self, frame: int) -> BoxTable:
        """These tracks as rows of a sequence's table."""
        return BoxTable.of(frame, self.boxes, self.ids, self.scores, self.classes, np.where(self.predicted, 0, -1))
