"""Embeddings of unit length, whose dot product is their similarity."""

import numpy as np


def unit(embeddings: np.ndarray) -> np.ndarray:
    """Rows scaled to unit length. Zeros, which stand for no embedding, stay zeros."""
    return embeddings / np.maximum(np.linalg.norm(embeddings, axis=-1, keepdims=True), 1e-9)


def average(tracked: np.ndarray, seen: np.ndarray, rate: np.ndarray | float) -> np.ndarray:
    """One step of the running mean of tracks' embeddings, in which the new ones weigh ``rate``."""
    return unit((1 - rate) * tracked + rate * seen)
