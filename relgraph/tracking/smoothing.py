"""Taking the detector's jitter out of finished tracks. This is offline: a box depends on those after it."""

from dataclasses import replace

import numpy as np

from relgraph.data.table import BoxTable
from relgraph.motion.kalman import decode, encode

SIZE_RADIUS = 3  # times the centre's, since a size changes slowly


def smooth_boxes(tracks: BoxTable, radius: float) -> BoxTable:
    """Average each box with those of its track that are less than ``radius`` frames away, the nearer weighing more.

    Neighbours count only in pairs, equally far before and after, so steady motion stays as it is, up to a track's ends.
    """
    order = np.lexsort((tracks.frames, tracks.ids))
    ids, frames, points = tracks.ids[order], tracks.frames[order], encode(tracks.boxes[order])
    radii = radius * np.array([1, 1, SIZE_RADIUS, SIZE_RADIUS])
    totals, weights = points.copy(), np.ones_like(points)
    for step in range(1, min(int(radii.max()), len(tracks) // 2) + 1):
        before, middle, after = slice(-2 * step), slice(step, -step), slice(2 * step, None)
        distance = frames[middle] - frames[before]
        paired = (ids[before] == ids[after]) & (frames[after] - frames[middle] == distance)
        weight = np.where(paired[:, None], np.maximum(1 - distance[:, None] / radii, 0), 0)
        totals[middle] += weight * (points[before] + points[after])
        weights[middle] += 2 * weight
    return replace(tracks, boxes=decode(totals / weights)[order.argsort()])
