"""What a stream's latest detections say about its scale and its scores, so that neither needs a setting."""

import math

import numpy as np

from relgraph.compiled import compiled, compiled_part
from relgraph.tracking.detections import Detections
from relgraph.tracking.scores import MEMORY, Scale

USUAL_HEIGHT = 100  # scenes are rescaled so that their median box is this tall
RANK, LEVEL, LOG_ODDS, MEAN_LEVEL, GRADED = range(5)  # the parts of a detection's score feature
PROBABILITY, ABSOLUTE_LOG_ODDS, USUAL, WEAK_SHARE, NOVELTY = range(5)  # and of its context


class History:
    """The scores, heights and classes of the latest detections above the floor."""

    def __init__(self) -> None:
        self.score = self.height = np.zeros(0)
        self.label = np.zeros(0, np.int64)

    def remember(self, detections: Detections) -> None:
        """Take in a frame's detections, and forget the oldest."""
        kept = slice(max(len(self.score) + len(detections) - MEMORY, 0), None)
        self.score = np.concatenate([self.score[kept], detections.scores])
        self.label = np.concatenate([self.label[kept], detections.classes])
        self.height = np.concatenate([self.height[kept], detections.boxes[:, 3] - detections.boxes[:, 1]])

    def scale(self) -> float:
        """The factor from pixels to the scene in which the median box has the usual height."""
        middle = len(self.height) // 2
        return USUAL_HEIGHT / np.partition(self.height, middle).item(middle) if len(self.height) else 1.0

    def describe(self, detections: Detections, scale: Scale, rows: np.ndarray) -> None:
        """Write remembered detections' scores into their rows, as features that mean much the same for any detector.

        A score is compared within its class. Constant scores and flags say nothing of confidence, and give zeros.
        """
        if scale.lowest < scale.highest:
            probabilities = scale.probabilities(detections.scores)
            for label in set(detections.classes.tolist()):
                known = self.score[self.label == label]
                known.sort()
                _describe(rows, label, detections.scores, probabilities, known, *scale.bounds)


@compiled
def _describe(
    rows: np.ndarray,
    label: int,
    scores: np.ndarray,
    probabilities: np.ndarray,
    known: np.ndarray,
    least: float,
    most: float,
) -> None:
    first, stop, total = _below(known, least), _below(known, np.nextafter(most, np.inf)), 0.0
    known = known[first:stop] if first < stop else np.full(1, most if first == 0 else least)  # without strays
    for score in known:
        total += score
    lowest, highest, usual = known[0], known[-1], known[len(known) * 4 // 5]
    floor = min(lowest, highest - 1) if lowest < 0 else 0.0  # margins that hardly differ are all good
    span = max(highest - floor, 0.5)  # a stream of nothing but weak scores stays weak
    for index, row in enumerate(rows):
        if row.label == label:
            score, own, context = min(max(scores[index], lowest), highest), row.score, row.score_context
            own[RANK] = (_below(known, score) + _below(known, np.nextafter(score, np.inf))) / len(known) - 1
            own[LEVEL], own[LOG_ODDS] = 2 * (score - floor) / span - 1, _log_odds((score - floor) / span)
            own[MEAN_LEVEL], own[GRADED] = 2 * (total / len(known) - floor) / span - 1, 1
            context[PROBABILITY], context[ABSOLUTE_LOG_ODDS] = (
                2 * probabilities[index] - 1,
                _log_odds(probabilities[index]),
            )
            context[USUAL], context[NOVELTY] = _log_odds((usual - floor) / span), 1 / math.sqrt(len(known))
            context[WEAK_SHARE] = 4 * _below(known, (usual + floor) / 2) / len(known)


@compiled_part
def _below(ordered: np.ndarray, value: float) -> int:
    """``np.searchsorted``, which takes seconds to compile."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@compiled_part
def _log_odds(level: float) -> float:
    return math.log((level + 0.01) / (1.005 - level)) / 3
