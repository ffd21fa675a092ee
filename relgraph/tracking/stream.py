"""What a stream's recent detections say about its scale and its scores, so that neither needs a setting."""

import numpy as np

from relgraph.tracking.confidence import are_margins
from relgraph.tracking.detections import Detections
from relgraph.tracking.table import Table

MEMORY = 2048  # detections
USUAL_HEIGHT = 100  # scenes are rescaled so that their median box is this tall
SCORE_CUES = 5
WEAK_PER_STRONG, ALWAYS_KEPT = 0.4, 0.15  # how many weak boxes are kept in any case, and from what probability on
DOUBT, LEEWAY = 6, 0.83  # per unit of the log-odds cue, which is a third of the log-odds


class Stream(Table):
    """The scores and heights of the latest detections.

    A flood of weak boxes would raise the rank of clutter, so its weakest count for nothing. ``known`` holds the other
    scores, sorted.
    """

    def __init__(self) -> None:
        super().__init__(score=0.0, height=0.0)
        self.known = self.score

    def remember(self, detections: Detections) -> None:
        """Take in a frame's detections, and forget the oldest."""
        self.append(len(detections), score=detections.scores, height=detections.boxes[:, 3] - detections.boxes[:, 1])
        self.keep(slice(-max(MEMORY, len(detections)), None))
        scores = np.sort(self.score)
        self.known = scores[scores >= _least_worthwhile(scores)]

    def worthwhile(self, scores: np.ndarray) -> np.ndarray:
        """Which of the remembered scores are worth tracking."""
        return scores >= (self.known[0] if len(self.known) else np.inf)

    def scale(self) -> float:
        """The factor from pixels to the scene in which the median box has the usual height."""
        heights = self.height[self.worthwhile(self.score)] if len(self.known) else self.height
        middle = len(heights) // 2
        return USUAL_HEIGHT / float(np.partition(heights, middle)[middle]) if len(heights) else 1.0

    def describe(self, scores: np.ndarray) -> np.ndarray:
        """Remembered scores as cues that mean much the same for any detector, ``(N, SCORE_CUES)``.

        The cues are the rank, the level between the stream's extremes, that level's log-odds, the stream's mean level,
        and a 1. All are 0 when the scores are constant or flags, which says nothing about confidence.
        """
        cues, known = np.zeros((len(scores), SCORE_CUES)), self.known
        if not _are_graded(known):
            return cues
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
        known = self.known
        if not _are_graded(known):
            return np.zeros(len(log_odds))
        levels = _levels(known, known)
        usual = levels[len(levels) * 4 // 5]
        weak_share = levels.searchsorted(usual / 2) / len(levels)
        return DOUBT * weak_share * np.maximum(_log_odds(usual) - log_odds - LEEWAY, 0)


def _are_graded(known: np.ndarray) -> bool:
    """Whether sorted scores say anything about confidence."""
    if not len(known):
        return False
    lowest, highest = known[0], known[-1]
    if lowest == highest:
        return 0 < lowest < 0.5
    return not (lowest == 0 and highest == 1 and known[known.searchsorted(0, "right")] == 1)


def _least_worthwhile(known: np.ndarray) -> float:
    """The score under which weak probabilities, given sorted, are too many beside the strong ones."""
    if not _are_graded(known) or known[0] == known[-1] or are_margins(known[0], known[-1]):
        return -np.inf
    weak = known.searchsorted(max(known[-1], 0.5) / 2)
    surplus = max(weak - int(WEAK_PER_STRONG * (len(known) - weak)), 0)
    return known[surplus:].min(initial=ALWAYS_KEPT * max(known[-1], 1))


def _levels(scores: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Scores from 0 to 1, between the extremes of the sorted ``known`` ones."""
    lowest, highest = known[0], known[-1]
    floor = min(lowest, highest - 1) if lowest < 0 else 0.0  # margins that hardly differ are all good
    return (scores - floor) / max(highest - floor, 0.5)  # a stream of nothing but weak scores stays weak


def _log_odds(levels: np.ndarray) -> np.ndarray:
    return np.log((levels + 0.01) / (1.005 - levels)) / 3
