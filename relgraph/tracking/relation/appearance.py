"""What each track of a stream looks like, and how like it a detection is."""

import numpy as np

from relgraph.appearance.embeddings import average

MEMORY = 1.0  # seconds
USUAL_SIMILARITY = 0.8  # above it, an embedding is more likely the same person's than a neighbour's
WEIGHT, LIMITS = 15, (-4, 2)  # in a match's log-odds


class Appearance:
    """The running mean of each track's embeddings. It has no columns until the first come."""

    def __init__(self) -> None:
        self.embedding = np.zeros((0, 0), np.float32)

    def log_odds(self, tracks: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """What appearance adds to the matches of these tracks, each with the embedding in the same row."""
        if self.embedding.shape[1] != seen.shape[1]:
            return np.zeros(len(tracks))
        own = self.embedding[tracks]
        evidence = np.clip(WEIGHT * ((own * seen).sum(axis=1) - USUAL_SIMILARITY), *LIMITS)
        return np.where(own.any(axis=1) & seen.any(axis=1), evidence, 0)

    def update(
        self, origins: np.ndarray, found: np.ndarray, seen: np.ndarray | None, hits: np.ndarray, seconds: float
    ) -> None:
        """Follow the stream's new table, given each row's earlier row and detection, or a negative number."""
        width = self.embedding.shape[1] if seen is None else seen.shape[1]
        before, self.embedding = self.embedding, np.zeros((len(origins), width), np.float32)
        if before.shape[1] == width:
            self.embedding[origins >= 0] = before[origins[origins >= 0]]
        if seen is not None:
            rows = np.flatnonzero(found >= 0)
            rate = np.maximum(1 / hits[rows, None], min(seconds / MEMORY, 1))
            self.embedding[rows] = average(self.embedding[rows], seen[found[rows]], rate)
