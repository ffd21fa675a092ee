"""What a stream's latest detections say about its scale and its scores, so that neither needs a setting."""

import math

import numpy as np

from relgraph.compiled import compiled
from relgraph.tracking.detections import Detections
from relgraph.tracking.scores import MEMORY, Kind, Scale

USUAL_HEIGHT = 100  # scenes are rescaled so that their median box is this tall
RANK, LEVEL, LOG_ODDS, MEAN_LEVEL, GRADED = range(5)  # the parts of a detection's score feature


class History:
    """The scores and heights of the latest detections above the floor."""

    def __init__(self) -> None:
        self.score = self.height = np.zeros(0)

    def remember(self, detections: Detections) -> None:
        """Take in a frame's detections, and forget the oldest."""
        kept = slice(max(len(self.score) + len(detections) - MEMORY, 0), None)
        self.score = np.concatenate([self.score[kept], detections.scores])
        self.height = np.concatenate([self.height[kept], detections.boxes[:, 3] - detections.boxes[:, 1]])

    def scale(self) -> float:
        """The factor from pixels to the scene in which the median box has the usual height."""
        middle = len(self.height) // 2
        return USUAL_HEIGHT / np.partition(self.height, middle).item(middle) if len(self.height) else 1.0

    def describe(self, scores: np.ndarray, scale: Scale, features: np.ndarray) -> tuple[float, float]:
        """Write remembered scores as features that mean much the same for any detector.

        They stay 0 when the scores are constant or flags, which says nothing about confidence.

        Returns:
            The log-odds feature of the best fifth of the scores, and the share of them under half of that level.
        """
        if scale.kind is Kind.ABSENT or not len(self.score):
            return 0.0, 0.0
        return _describe(scores, np.sort(self.score), scale.lowest, scale.highest, features)


@compiled
def _describe(scores: np.ndarray, known: np.ndarray, least: float, most: float, out: np.ndarray) -> tuple[float, float]:
    total = 0.0
    for index in range(len(known)):
        known[index] = min(max(known[index], least), most)
        total += known[index]
    lowest, highest = known[0], known[-1]
    if lowest == highest:
        return 0.0, 0.0
    floor = min(lowest, highest - 1) if lowest < 0 else 0.0  # margins that hardly differ are all good
    span = max(highest - floor, 0.5)  # a stream of nothing but weak scores stays weak
    for row in range(len(scores)):
        score = min(max(scores[row], lowest), highest)
        level = (score - floor) / span
        out[row, RANK] = (_below(known, score) + _below(known, np.nextafter(score, np.inf))) / len(known) - 1
        out[row, LEVEL], out[row, LOG_ODDS] = 2 * level - 1, _log_odds(level)
        out[row, MEAN_LEVEL], out[row, GRADED] = 2 * (total / len(known) - floor) / span - 1, 1
    usual = known[len(known) * 4 // 5]
    return _log_odds((usual - floor) / span), _below(known, (usual + floor) / 2) / len(known)


@compiled
def _below(ordered: np.ndarray, value: float) -> int:
    """``np.searchsorted``, which takes seconds to compile."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@compiled
def _log_odds(level: float) -> float:
    return math.log((level + 0.01) / (1.005 - level)) / 3
