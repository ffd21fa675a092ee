"""The network's view of a detector's scores and of the scene's scale, from the latest detections above the floor."""

import numpy as np

from relgraph.tracking.scores import Kind, Scale
from relgraph.tracking.table import Table

USUAL_HEIGHT = 100  # scenes are rescaled so that their median box is this tall
SCORE_CUES = 5
DOUBT, LEEWAY = 6, 0.83  # per unit of the log-odds cue, which is a third of the log-odds


class ScoreCues:
    """``known`` holds the stream's recent scores, sorted, and ``scale`` takes its median box to the usual height."""

    def __init__(self, history: Table, scale: Scale) -> None:
        self.known, heights = np.sort(history.score.clip(scale.lowest, scale.highest)), history.height
        middle = len(heights) // 2
        self.scale = USUAL_HEIGHT / float(np.partition(heights, middle)[middle]) if len(heights) else 1.0
        self.graded = scale.kind is not Kind.ABSENT and len(self.known) and self.known[0] < self.known[-1]

    def describe(self, scores: np.ndarray) -> np.ndarray:
        """Remembered scores as cues that mean much the same for any detector, ``(N, SCORE_CUES)``.

        The cues are the rank, the level between the stream's extremes, that level's log-odds, the stream's mean level,
        and a 1. All are 0 when the scores are constant or flags, which says nothing about confidence.
        """
        cues, known = np.zeros((len(scores), SCORE_CUES)), self.known
        if not self.graded:
            return cues
        scores = scores.clip(known[0], known[-1])
        level = _levels(scores, known)
        cues[:, 0] = (known.searchsorted(scores) + known.searchsorted(scores, "right")) / len(known) - 1
        cues[:, 1] = 2 * level - 1
        cues[:, 2] = _log_odds(level)
        cues[:, 3] = 2 * _levels(known.mean(), known) - 1
        cues[:, 4] = 1
        return cues

    def doubt(self, log_odds: np.ndarray) -> np.ndarray:
        """What to take off the log-odds of tracks, given the running mean of their third cue.

        A detector that is sure of people and yet gives many weak boxes sees things, often as steadily as it sees
        people. Its tracks are doubted for scoring far below its best fifth, the more so the more weak boxes it gives.
        """
        if not self.graded:
            return np.zeros(len(log_odds))
        levels = _levels(self.known, self.known)
        usual = levels[len(levels) * 4 // 5]
        weak_share = levels.searchsorted(usual / 2) / len(levels)
        return DOUBT * weak_share * np.maximum(_log_odds(usual) - log_odds - LEEWAY, 0)


def _levels(scores: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Scores from 0 to 1, between the extremes of the sorted ``known`` ones."""
    lowest, highest = known[0], known[-1]
    floor = min(lowest, highest - 1) if lowest < 0 else 0.0  # margins that hardly differ are all good
    return (scores - floor) / max(highest - floor, 0.5)  # a stream of nothing but weak scores stays weak


def _log_odds(levels: np.ndarray) -> np.ndarray:
    return np.log((levels + 0.01) / (1.005 - levels)) / 3
