"""Events that are too rare in other episodes to be learned there. Each changes the truth and the detections."""

from dataclasses import replace

import numpy as np

from relgraph.boxes import iou, to_centres, to_corners
from relgraph.data.simulated_embeddings import nearest_truth
from relgraph.data.table import BoxTable

Scene = tuple[BoxTable, BoxTable]


def black_out(truth: BoxTable, detections: BoxTable, rate: float, rng: np.random.Generator) -> Scene:
    """The detector finds nothing at all, a few times."""
    starts = rng.uniform(rate, max(truth.frames.max(), rate), rng.integers(1, 4))
    since = (detections.frames[:, None] - starts) / rate
    return truth, detections[~((since > 0) & (since < rng.uniform(0.2, 1.6, len(starts)))).any(axis=1)]


def stand_in_the_way(truth: BoxTable, detections: BoxTable, rate: float, rng: np.random.Generator) -> Scene:
    """Larger objects stand in front of some paths throughout, and hide whoever passes."""
    frames, (rows, _) = np.arange(truth.frames.max() + 1), nearest_truth(detections, truth)
    errors = (detections.boxes - truth.boxes[rows[:, 0]]).clip(-4, 4)
    scores, least = detections.scores[detections.scores >= np.median(detections.scores)], rng.uniform(0.05, 0.35)
    for x, y, width, height in to_centres(truth.boxes[rng.integers(len(truth), size=rng.integers(1, 3))]):
        size = np.array([width, height]) * rng.uniform(1.1, 1.8)
        box = to_corners(np.array([x, y + rng.uniform(0, 0.2) * height, *size]))
        own = BoxTable.of(frames, [box] * len(frames), truth.ids.max() + 1)
        seen = BoxTable.of(frames, box + rng.choice(errors, len(frames)), scores=rng.choice(scores, len(frames)))
        truth = BoxTable.concatenate([truth, own])
        detections = BoxTable.concatenate([detections[iou(detections.boxes, box) < least], seen])
    return truth, detections


def hide_in_turns(truth: BoxTable, detections: BoxTable, rate: float, rng: np.random.Generator) -> Scene:
    """All sway to and fro together, and now and then one is hidden just before they turn."""
    turns = np.cumsum(rng.uniform(1.2, 4, truth.frames.max() + 1) * rate)
    legs, height = turns.searchsorted(np.arange(len(turns))), np.median(to_centres(truth.boxes)[:, 3])
    owners = truth.ids[nearest_truth(detections, truth)[0][:, 0]]
    paces = (
        height * rng.normal(0, [0.3, 0.08], 2) * (-1.0) ** legs[:, None] * rng.uniform(0.3, 1.5, (len(turns), 1))[legs]
    )
    shifts, hidden = np.tile(paces.cumsum(axis=0) / rate, 2), np.zeros(len(detections), bool)
    for turn in turns[: legs[-1]]:
        since = (detections.frames - turn) / rate + rng.uniform(0, 0.5)
        hidden |= (owners == rng.choice(owners)) & (since > 0) & (since < rng.uniform(0.5, 1.5))
    moved = [replace(table, boxes=table.boxes + shifts[table.frames]) for table in (truth, detections)]
    return moved[0], moved[1][~hidden]


def replace_objects(truth: BoxTable, detections: BoxTable, rate: float, rng: np.random.Generator) -> Scene:
    """Objects give way, on the spot, to others of another class."""
    moments = rng.uniform(0, 1.5 * truth.frames.max(), truth.ids.max() + 1)
    replaced = truth.frames > moments[truth.ids]
    classes = replaced[nearest_truth(detections, truth)[0][:, 0]].astype(np.int64)
    return replace(truth, ids=2 * truth.ids + replaced), replace(detections, classes=classes)


MISHAPS = black_out, stand_in_the_way, hide_in_turns, replace_objects
