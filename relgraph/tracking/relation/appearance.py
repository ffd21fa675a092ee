"""What each track of a stream looks like, and what the stream's embeddings have been worth so far.

Similarities reach the network only against those of the stream's own recent matched and unmatched pairs. So any
model's embeddings will do, and useless ones are seen to be useless.
"""

import math

import numpy as np

from relgraph.appearance.embeddings import average
from relgraph.compiled import compiled

MEMORY = 1.5  # seconds, of a track's embedding
PAIRS = 500  # that the statistics remember
MATCHED, UNMATCHED = 0, 1
COUNT, MEAN, VARIANCE = 0, 1, 2


class Appearance:
    """The running mean of each track's embeddings, which has no columns until the first come, and the statistics."""

    def __init__(self) -> None:
        self.embedding, self.statistics = np.zeros((0, 0), np.float32), np.zeros((2, 3))

    def describe(self, pairs: np.ndarray, tracks: np.ndarray, detections: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Write the appearance features of pairs, given as rows of the stream's tracks and of the embeddings ``seen``.

        Returns each pair's similarity, or NaN if either side has no embedding.
        """
        similarities = self.similarities(tracks, detections, seen)
        _describe(pairs, tracks, detections, similarities, self.statistics, len(self.embedding), len(seen))
        return similarities

    def similarities(self, tracks: np.ndarray, detections: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """What :meth:`describe` returns."""
        similarities = np.full(len(tracks), np.nan)
        if self.embedding.shape[1] == seen.shape[1]:
            known = self.embedding.any(axis=1).take(tracks) & seen.any(axis=1).take(detections)
            similarities[known] = np.einsum("pc,pc->p", self.embedding[tracks[known]], seen[detections[known]])
        return similarities

    def learn(self, similarities: np.ndarray, matched: np.ndarray) -> None:
        """Take in which of some pairs were matched."""
        _learn(self.statistics, similarities, matched)

    def update(
        self, origins: np.ndarray, found: np.ndarray, seen: np.ndarray | None, hits: np.ndarray, seconds: float
    ) -> None:
        """Follow the stream's new table, given each row's earlier row and detection, or a negative number."""
        width = self.embedding.shape[1] if seen is None else seen.shape[1]
        before, self.embedding = self.embedding, np.zeros((len(origins), width), np.float32)
        if before.shape[1] == width:
            self.embedding[origins >= 0] = before[origins[origins >= 0]]
        else:
            self.statistics[:] = 0
        if seen is not None:
            rows = np.flatnonzero(found >= 0)
            rate = np.maximum(1 / hits[rows, None], min(seconds / MEMORY, 0.3))
            self.embedding[rows] = average(self.embedding[rows], seen[found[rows]], rate)


@compiled
def _describe(
    pairs: np.ndarray,
    tracks: np.ndarray,
    detections: np.ndarray,
    similarities: np.ndarray,
    statistics: np.ndarray,
    track_count: int,
    detection_count: int,
) -> None:
    same, other = statistics[MATCHED], statistics[UNMATCHED]
    if not same[COUNT]:
        return
    apart = max(same[MEAN] - other[MEAN], 0.0) if other[COUNT] else 0.0
    spread = math.sqrt(same[VARIANCE] + (0.05 * apart) ** 2 + 1e-5)
    both = math.sqrt((spread**2 + other[VARIANCE]) / 2)
    best_of_track, best_of_detection = np.full(track_count, -1.0), np.full(detection_count, -1.0)
    for row, similarity in enumerate(similarities):
        if not math.isnan(similarity):
            best_of_track[tracks[row]] = max(best_of_track[tracks[row]], similarity)
            best_of_detection[detections[row]] = max(best_of_detection[detections[row]], similarity)
    for row, similarity in enumerate(similarities):
        if not math.isnan(similarity):
            pair = pairs[row]
            pair.appearance_known[0], pair.appearance_known[1] = (
                1 - (1 + same[COUNT]) ** -0.5,
                1 - (1 + other[COUNT]) ** -0.5,
            )
            pair.separation = math.log(1 + apart / both)
            pair.similarity[0] = math.asinh((similarity - same[MEAN]) / spread) / 2
            pair.similarity[1] = math.asinh((similarity - same[MEAN] + apart / 2) * apart / both**2) / 2
            pair.similarity[2] = min(max((similarity - same[MEAN]) / (apart + both), -2.0), 1.0)
            pair.similarity_behind[0] = math.asinh((best_of_track[tracks[row]] - similarity) * apart / both**2) / 2
            pair.similarity_behind[1] = (
                math.asinh((best_of_detection[detections[row]] - similarity) * apart / both**2) / 2
            )


@compiled
def _learn(statistics: np.ndarray, similarities: np.ndarray, matched: np.ndarray) -> None:
    for row, similarity in enumerate(similarities):
        if not math.isnan(similarity):
            own = statistics[MATCHED if matched[row] else UNMATCHED]
            own[COUNT] = min(own[COUNT] + 1, PAIRS)
            deviation = similarity - own[MEAN]
            own[MEAN] += deviation / own[COUNT]
            own[VARIANCE] += (deviation * (similarity - own[MEAN]) - own[VARIANCE]) / own[COUNT]
