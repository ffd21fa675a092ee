"""What a detector's scores mean. Every tracker reads them here, so none needs a setting for their scale."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from relgraph.tracking.table import Table

MIN_SCORE = 0.15  # the default floor, as a probability
MEMORY = 2048  # detections
LARGEST_PROBABILITY, LARGEST_MARGIN = 1.5, 10  # past the first, scores are margins, and past the second percentages


class Kind(Enum):
    ABSENT = auto()  # only 0 and 1, or a constant that is no probability
    PROBABILITIES = auto()
    PERCENTAGES = auto()
    MARGINS = auto()  # or logits


class Scale(NamedTuple):
    """The kind of some scores, and their extremes without the strays that do not fit that kind."""

    kind: Kind = Kind.ABSENT
    lowest: float = 1.0
    highest: float = 1.0

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Scores from 0 to 1. A stray counts as the nearer extreme, and margins are relative to the best."""
        scores = np.minimum(np.maximum(scores, self.lowest), self.highest)
        if self.kind is Kind.PROBABILITIES:
            return scores / max(self.highest, 1)
        if self.kind is Kind.PERCENTAGES:
            return scores / max(self.highest, 100)
        if self.kind is Kind.MARGINS:
            return np.exp(log_expit(scores) - log_expit(self.highest))
        return np.ones(len(scores))


def find_scale(scores: np.ndarray) -> Scale:
    """The scale of finite scores. The outermost hundredth on each side, rounded up, has no say in its kind."""
    ordered = np.sort(scores)
    strays = (len(ordered) + 99) // 100 if len(ordered) > 2 else 0
    low, high = ordered[strays].item(), ordered[~strays].item()
    between = ordered.searchsorted(1) - ordered.searchsorted(0, "right")
    if (low in (0, 1) and high in (0, 1) and between <= len(ordered) // 100) or low == high < 0:
        return Scale()
    if low < 0 or LARGEST_PROBABILITY < high <= LARGEST_MARGIN:
        reach = max(high - low, 1)
        kind, least, most = Kind.MARGINS, low - reach, high + reach
    elif high > LARGEST_MARGIN:
        kind, least, most = Kind.PERCENTAGES, 0, max(2 * high, 100)
    else:
        kind, least, most = Kind.PROBABILITIES, 0, max(high, 1)
    return Scale(
        kind, ordered[ordered.searchsorted(least)].item(), ordered[ordered.searchsorted(most, "right") - 1].item()
    )


class ScoreStatistics:
    """The latest scores of one video, and what they show of its detector's scale.

    Attributes:
        recent: Each ``score``, and the ``best`` probability that had been seen by then.
        scale: The scale of those scores.
    """

    def __init__(self) -> None:
        self.recent = Table(score=0.0, best=0.0)
        self.scale = Scale()

    def observe(self, scores: np.ndarray) -> None:
        """Take in a frame's scores, and forget the oldest."""
        if not (count := len(scores)):
            return
        recent, before = self.recent, self.scale
        best = recent.best[-1] if len(recent) else 0
        recent.keep(slice(max(len(recent) + count - MEMORY, 0), None))
        recent.append(count, score=scores)
        self.refresh()
        top = self.scale.probabilities(np.array([self.scale.highest]))[0]
        recent.best[-1] = max(top, best) if self.scale.kind is before.kind else top

    def refresh(self) -> None:
        """Work the scale out from :attr:`recent`."""
        self.scale = find_scale(self.recent.score) if len(self.recent) else Scale()

    def confidences(self, scores: np.ndarray) -> np.ndarray:
        """Observed scores against the best so far, which gets 1 however weak it is."""
        best = self.recent.best[-1] if len(self.recent) else 0
        return self.scale.probabilities(scores) / best if best else np.ones(len(scores))
