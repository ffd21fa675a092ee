"""Scores on any scale as confidences between 0 and 1."""

import numpy as np
from scipy.special import log_expit

from relgraph.tracking.table import Table

MARGINS = (1.5, 10)  # a best score in this range is too high for a probability and too low for a percentage


def are_margins(lowest: float, highest: float) -> bool:
    """Whether scores with these extremes are margins or logits, and not probabilities or percentages."""
    return lowest < 0 or MARGINS[0] < highest <= MARGINS[1]


class ScoreScale(Table):
    """What a detector's scores have shown of their scale so far. It is one row, so that trackers save it."""

    def __init__(self) -> None:
        super().__init__(lowest=np.inf, highest=-np.inf, graded=False)
        self.append(1)

    def confidences(self, scores: np.ndarray) -> np.ndarray:
        """Take in finite scores, and rate them against the best so far, which gets 1 however weak it is.

        Scores that are constant, or only 0 and 1, say nothing, and all get 1. Margins and logits go through a sigmoid.
        """
        if not len(scores):
            return scores
        lowest = self.lowest[0] = min(self.lowest[0], scores.min())
        highest = self.highest[0] = max(self.highest[0], scores.max())
        self.graded[0] = self.graded[0] or ((scores != 0) & (scores != 1)).any()
        if lowest == highest or not self.graded[0]:
            return np.ones(len(scores))
        if are_margins(lowest, highest):
            return np.exp(log_expit(scores) - log_expit(highest))
        return scores / highest
