"""The right links and boxes for finished tracks, from their ground truth."""

import numpy as np
import torch
from torch import Tensor

from relgraph.boxes import iou
from relgraph.data.table import BoxTable
from relgraph.motion.kalman import encode
from relgraph.tracking.linking.filling import Filled
from relgraph.tracking.linking.joining import best_links
from relgraph.tracking.linking.pieces import Pieces
from relgraph.tracking.linking.trails import Trails

NOBODY = 0


class Labeller:
    """An episode's ground truth, by frame and object. A true box with a score of 0 does not count."""

    def __init__(self, truth: BoxTable, frames: int) -> None:
        objects = np.unique(truth.ids, return_inverse=True)[1] + 1
        self.boxes = np.zeros((frames, objects.max(initial=0) + 1, 4), np.float32)
        self.present, self.scored = np.zeros((2, *self.boxes.shape[:2]), bool)
        rows = truth.frames, objects
        self.boxes[rows], self.present[rows], self.scored[rows] = truth.boxes, True, truth.scores != 0

    def links(self, trails: Trails, frames: np.ndarray, pieces: Pieces, links: np.ndarray) -> dict[str, Tensor]:
        """The links that join most of each object's boxes into one track, and how much each decides."""
        evidence = self._evidence(trails, frames)
        # In doubt, a track stands for whom it does before and after.
        evidence = np.add.reduceat(evidence + 0.5 * trails.mean_around(evidence, 0.7, 0.7), pieces.heads)
        objects, worth = evidence.argmax(axis=1), evidence.max(axis=1) / trails.rate
        tails, heads = pieces.tails[links[0]], pieces.heads[links[1]]
        follows = (heads == tails + 1) & (trails.tracks[heads] == trails.tracks[tails])
        gap, (earlier, later) = (trails.steps[heads] - trails.steps[tails]) / trails.rate, objects[links]
        right = (earlier == later) & ((earlier != NOBODY) | follows)
        gains = right * (1 / (1 + gap) + 0.05 * follows + 0.1 * worth[links].clip(max=2).sum(axis=0))
        (first, last), real = trails.bounds, (earlier != NOBODY) | (later != NOBODY)
        at_stake = np.minimum(tails - first[tails], last[heads] - heads) / trails.rate
        weight = np.where(real, 0.6 + at_stake.clip(max=2) / 2, 0.3).astype(np.float32)
        return {
            "link_correct": torch.from_numpy(best_links(links, gains, len(objects))),
            "link_weight": torch.from_numpy(weight),
        }

    def boxes_of(self, filled: Filled, frames: np.ndarray) -> dict[str, np.ndarray]:
        """Each box's true offset, and whether it should be reported. Of two boxes for one object, the better should.

        A box belongs to the object that its track follows for some seconds. It stands in if it lies on another
        instead, or if its track only glimpses an object that another track follows.
        """
        trails, given = filled.trails, np.flatnonzero(filled.trails.seen)
        evidence = self._evidence(trails, frames)
        lasting = trails.mean_around(evidence, 1.5, 1.5) + 0.5 * trails.mean_around(evidence, 0.4, 0.4)
        objects = lasting.argmax(axis=1)[given[filled.nearest]]
        true_boxes, present = self.boxes[frames, objects], self.present[frames, objects]
        overlaps = iou(trails.boxes, true_boxes)
        order, key = (
            np.lexsort((-overlaps - 0.3 * trails.seen, objects, frames)),
            frames * self.present.shape[1] + objects,
        )
        wanted, target = np.zeros(len(trails), bool), np.zeros((len(trails), 4), np.float32)
        wanted[order] = (np.diff(key[order], prepend=-1) > 0) & present[order]
        target[wanted] = (encode(true_boxes[wanted]) - trails.points[wanted]) / trails.scales[wanted]
        counts = wanted & self.scored[frames, objects]
        recall = np.full(len(trails), (overlaps * counts * trails.seen).sum() / max(self.scored.sum(), 1), np.float32)
        totals = np.add.reduceat(evidence, np.unique(trails.bounds[0]))
        glimpses = (totals < np.minimum(0.25 * trails.rate, totals.max(axis=0) / 4))[trails.tracks - 1, objects]
        astray = (overlaps < 0.5) & (iou(trails.boxes[:, None], self.boxes[frames]).max(axis=1) > 0.5)
        stands_in = (astray & trails.seen) | (glimpses & wanted)
        labels = {"target": target, "wanted": wanted, "stands_in": stands_in}
        return labels | {"scored": counts | ~wanted, "recall": recall}

    def _evidence(self, trails: Trails, frames: np.ndarray) -> np.ndarray:
        """How far each box speaks for each object."""
        overlaps = iou(trails.boxes[:, None].astype(np.float32), self.boxes[frames])
        overlaps = (overlaps - 0.25).clip(0) * trails.seen[:, None]
        overlaps[:, NOBODY] = 0.1
        return overlaps
