"""Filling the gaps in finished tracks. This is offline: a gap's boxes depend on the frame that ends it."""

import numpy as np

from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.tracking.settings import check_range
from relgraph.tracking.stream import check_source


def interpolate_gaps(tracks: BoxTable, frame_rate: float, longest: float = 1.0) -> BoxTable:
    """Add boxes on a straight line wherever a track has none for at most ``longest`` seconds.

    The added boxes are marked as predicted, by a visibility of 0, and get the lower score of their gap's two ends.
    The given rows stay as they are. The result is in order of frames, then of identities.
    """
    check_source(frame_rate)
    check_range(0, longest=longest)
    if (tracks.ids < 0).any():
        raise InputError("only tracks can be interpolated, and these boxes have no identities: track them first")
    tracks = tracks[np.lexsort((tracks.frames, tracks.ids))]
    missed = np.diff(tracks.frames) - 1
    gaps = np.flatnonzero((np.diff(tracks.ids) == 0) & (missed > 0) & (missed / frame_rate <= longest))
    rows = gaps.repeat(missed[gaps])  # for each new box, the row before its gap
    steps = np.arange(len(rows)) - rows.searchsorted(rows) + 1
    before, after = tracks[rows], tracks[rows + 1]
    boxes = before.boxes + (steps / (missed[rows] + 1))[:, None] * (after.boxes - before.boxes)
    scores = np.minimum(before.scores, after.scores)
    filled = BoxTable.concatenate(
        [tracks, BoxTable.of(before.frames + steps, boxes, before.ids, scores, before.classes, visibility=0)]
    )
    return filled[np.lexsort((filled.ids, filled.frames))]
