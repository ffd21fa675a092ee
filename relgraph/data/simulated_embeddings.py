"""Made-up re-identification models, from one that never errs to one that knows nothing."""

import numpy as np

from relgraph.appearance.embeddings import unit
from relgraph.boxes import iou, to_centres
from relgraph.data.table import BoxTable

WIDTH = 32


def nearest_truth(detections: BoxTable, truth: BoxTable) -> tuple[np.ndarray, np.ndarray]:
    """For each detection, the rows of the two true boxes of its frame that it overlaps most, and those overlaps."""
    rows, overlaps = np.zeros((len(detections), 2), np.int64), np.zeros((len(detections), 2))
    frames = np.intersect1d(detections.frames, truth.frames)
    for own, true in zip(detections.rows_by_frame(frames), truth.rows_by_frame(frames), strict=True):
        shared = iou(detections.boxes[own, None], truth.boxes[true])
        best = np.argsort(-shared, axis=1)[:, :2]
        rows[own, : best.shape[1]], overlaps[own, : best.shape[1]] = true[best], np.take_along_axis(shared, best, 1)
    return rows, overlaps


def simulate_embeddings(
    detections: BoxTable,
    truth: BoxTable,
    frame_rate: float,
    rng: np.random.Generator,
    identity: float = 1.0,
    noise: float = 0.3,
    pose: float = 0.0,
    background: float = 0.0,
    blur: float = 0.0,
) -> np.ndarray:
    """An embedding for each detection, as the sum of parts with the given weights.

    Args:
        detections: The boxes to describe.
        truth: The objects behind them.
        frame_rate: Frames a second.
        rng: Draws the objects' looks and the noise.
        identity: What stays the same for an object.
        noise: What is new in every box.
        pose: What changes for an object within a second or two.
        background: What depends on the place in the image.
        blur: From 0 to 1: how much a box shows of a second object in it, and of whatever hides its own.
    """

    def normal(*shape: int) -> np.ndarray:
        return rng.normal(size=(*shape, WIDTH)) / np.sqrt(WIDTH)

    def waves(places: np.ndarray, phases: np.ndarray | float = 0) -> np.ndarray:
        return np.sin(places @ rng.normal(size=(places.shape[1], WIDTH)) + phases) * np.sqrt(2 / WIDTH)

    centres = to_centres(detections.boxes)
    if not len(truth) or not len(detections):
        return unit(normal(len(detections))).astype(np.float32)
    (rows, overlaps), objects = nearest_truth(detections, truth), np.unique(truth.ids, return_inverse=True)[1]
    looks = identity * normal(objects.max() + 1)[objects]
    looks += pose * waves(truth.frames[:, None] / frame_rate, rng.uniform(0, 7, (objects.max() + 1, WIDTH))[objects])
    visible = np.where(truth.visibility < 0, 1, truth.visibility)[rows]
    shares = (overlaps > 0.3) * overlaps * [1, blur] * (1 - blur * (1 - visible))
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 0.3 + 0.5 * blur)
    place = waves(1.5 * centres[:, :2] / np.median(centres[:, 3]), rng.uniform(0, 7, WIDTH))
    seen = np.einsum("ds,dsc->dc", shares, looks[rows]) + (background + 1 - shares.sum(axis=1, keepdims=True)) * place
    return unit(seen + noise * normal(len(detections))).astype(np.float32)


def random_embeddings(detections: BoxTable, truth: BoxTable, frame_rate: float, rng: np.random.Generator) -> np.ndarray:
    """The embeddings of a model of random quality: a good one, one like colour histograms, or a useless one."""
    kind = rng.random()
    if kind < 0.3:
        parts = 1, rng.uniform(0.05, 1), rng.uniform(-0.3, 0.3), 0, rng.uniform(-0.7, 0.7)
    elif kind < 0.85:
        parts = tuple(rng.uniform([0.2, 0.15, 0.1, 0.1, 0.6], [1, 0.8, 0.7, 0.7, 1]))
    else:
        parts = 0, rng.choice([0.3, 3, 30]), 0, rng.choice([0, 1]), 1
    embeddings = simulate_embeddings(detections, truth, frame_rate, rng, *np.maximum(parts, 0))
    shared = rng.choice([0, 1]) * rng.uniform(0, 2) / np.sqrt(WIDTH)  # histograms are never negative
    return unit(embeddings + np.float32(shared)) * (rng.random((len(detections), 1)) > rng.uniform(-0.3, 0.05))
