"""What a detector's scores mean. Every tracker reads them here, so none needs a setting for their scale."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

MIN_SCORE = 0.15  # the default floor, as a probability
MEMORY = 2048  # detections
LARGEST_PROBABILITY, LARGEST_MARGIN = 1.5, 10  # past the first, scores are margins, and past the second percentages


class Kind(Enum):
    ABSENT = auto()  # only 0 and 1, or a constant that is no probability
    PROBABILITIES = auto()
    PERCENTAGES = auto()
    MARGINS = auto()  # or logits


class Scale(NamedTuple):
    """The kind of some scores, the ``bounds`` outside which one is a stray, and the extremes of the others."""

    kind: Kind = Kind.ABSENT
    lowest: float = 1.0
    highest: float = 1.0
    bounds: tuple[float, float] = (1.0, 1.0)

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
    first, stop = ordered.searchsorted(least), ordered.searchsorted(most, "right")
    return Scale(kind, ordered.item(first), ordered.item(stop - 1), (float(least), float(most)))


class ScoreStatistics:
    """The latest scores of one video, and what they show of its detector's scale.

    Attributes:
        scale: That of the ``recent`` scores. Newer ones within its extremes are ``pending`` until there are enough.
        least: The lowest probability on that scale.
        best: The highest since the scale was last of another kind.
    """

    scale: Scale
    recent: np.ndarray
    pending: list[float]
    best: float

    def __init__(self) -> None:
        self.restore({"recent": np.zeros(0), "pending": np.zeros(0), "best": np.zeros(1)})

    def observe(self, scores: np.ndarray) -> None:
        """Take in a frame's scores, and forget the oldest."""
        if not (values := scores.tolist()):
            return
        self.pending += values
        within = self.scale.lowest <= min(values) and max(values) <= self.scale.highest
        if not within or 16 * len(self.pending) > len(self.recent):
            self.recent, self.pending = np.append(self.recent, self.pending)[-max(MEMORY, len(self.pending)) :], []
            kind, top = self.scale.kind, self._find_scale()
            self.best = max(top, self.best) if self.scale.kind is kind else top

    def confidences(self, scores: np.ndarray) -> np.ndarray:
        """Observed scores against the best so far, which gets 1 however weak it is."""
        return self.scale.probabilities(scores) / self.best if self.best else np.ones(len(scores))

    def state(self) -> dict[str, np.ndarray]:
        """What :meth:`restore` takes."""
        return {"recent": self.recent, "pending": np.array(self.pending), "best": np.array([self.best])}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Go on from a state."""
        self.recent, self.pending, self.best = state["recent"], state["pending"].tolist(), state["best"].item()
        self._find_scale()

    def _find_scale(self) -> float:
        self.scale = find_scale(self.recent) if len(self.recent) else Scale()
        self.least, top = self.scale.probabilities(np.array([self.scale.lowest, self.scale.highest])).tolist()
        return top
