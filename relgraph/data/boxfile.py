"""Reading and writing box files."""

from pathlib import Path

import numpy as np

from relgraph.data.table import BoxTable


def read_boxes(path: str | Path) -> BoxTable:
    """Read detections, tracks or ground truth."""
    rows = np.loadtxt(path, delimiter=",", ndmin=2)
    boxes = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
    return BoxTable.of(rows[:, 0], boxes, rows[:, 1], rows[:, 6], *(rows[:, 7:].T if rows.shape[1] == 9 else ()))
