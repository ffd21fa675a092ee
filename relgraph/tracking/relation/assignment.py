"""The best matching among a batch's candidate pairs. Most pairs have no rival, and need no solver."""

import numpy as np

from relgraph.compiled import compiled
from relgraph.tracking.matching import match_among


def assign(pair_index: np.ndarray, gains: np.ndarray, tracks: int, detections: int) -> np.ndarray:
    """Each track's detection, or -1, in the matching with the largest total gain."""
    matches, rows, columns, contested, tracks_of, detections_of = settle(pair_index, gains, tracks, detections)
    if len(contested):
        rows, columns = match_among(rows, columns, contested, (len(tracks_of), len(detections_of)))
        matches[tracks_of[rows]] = detections_of[columns]
    return matches


@compiled
def settle(pair_index: np.ndarray, gains: np.ndarray, tracks: int, detections: int) -> tuple[np.ndarray, ...]:
    """Match the pairs that gain more than their best rivals for the track and for the detection together.

    Also returns the pairs that are left open as the entries of a matrix, with its rows' tracks and columns' detections.
    """
    best = np.zeros((2, max(tracks, detections), 2))  # the two largest gains of each track and of each detection
    for pair in range(len(gains)):
        for side in range(2):
            own = best[side, pair_index[side, pair]]
            own[0], own[1] = max(own[0], gains[pair]), max(own[1], min(own[0], gains[pair]))

    matches, taken = np.full(tracks, -1), np.zeros(detections, np.bool_)
    for pair in range(len(gains)):
        track, detection = pair_index[0, pair], pair_index[1, pair]
        if gains[pair] > best[0, track, 1] + best[1, detection, 1]:
            matches[track], taken[detection] = detection, True

    entries, left, count = np.empty((2, len(gains)), np.int64), np.empty(len(gains)), 0
    places, members = np.full(best.shape[:2], -1), np.empty(best.shape[:2], np.int64)
    sizes = np.zeros(2, np.int64)
    for pair in range(len(gains)):
        if gains[pair] > 0 and matches[pair_index[0, pair]] < 0 and not taken[pair_index[1, pair]]:
            for side in range(2):
                member = pair_index[side, pair]
                if places[side, member] < 0:
                    places[side, member], members[side, sizes[side]] = sizes[side], member
                    sizes[side] += 1
                entries[side, count] = places[side, member]
            left[count] = gains[pair]
            count += 1
    return matches, entries[0, :count], entries[1, :count], left[:count], members[0, : sizes[0]], members[1, : sizes[1]]
