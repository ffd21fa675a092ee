import numpy as np

from relgraph.data.table import BoxTable
from relgraph.tracking.smoothing import smooth_boxes


def tracks_at(frames, lefts, ids):
    return BoxTable.of(frames, [[left, 100, left + 50, 230] for left in lefts], ids)


def test_a_jolt_is_shared_with_its_own_tracks_neighbours():
    tracks = tracks_at([3, 1, 2, 4, 5, 6, 7], [8, 0, 0, 0, 0, 90, 90], [1, 1, 1, 1, 1, 2, 2])
    np.testing.assert_allclose(smooth_boxes(tracks, 2).boxes[:, 0], [4, 0, 2, 2, 0, 90, 90], atol=1e-9)


def test_steady_motion_stays_as_it_is_at_gaps_and_ends():
    frames = np.array([1, 2, 3, 7, 8, 10, 11, 12, 13, 30])
    tracks = tracks_at(frames, 5 * frames, 1)
    np.testing.assert_allclose(smooth_boxes(tracks, 6).boxes, tracks.boxes)
