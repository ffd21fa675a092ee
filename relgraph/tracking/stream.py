"""What a stream's recent detections say about its scale and its scores, so that neither needs a setting."""

import numpy as np

from relgraph.tracking.detections import Detections
from relgraph.tracking.table import Table

MEMORY = 2048  # detections
USUAL_HEIGHT = 100  # scenes are rescaled so that their median box is this tall
SCORE_CUES = 5


class Stream(Table):
    """The scores and heights of the latest detections."""

    def __init__(self) -> None:
        super().__init__(score=0.0, height=0.0)

    def remember(self, detections: Detections) -> None:
        """Take in a frame's detections, and forget the oldest."""
        self.append(len(detections), score=detections.scores, height=detections.boxes[:, 3] - detections.boxes[:, 1])
        self.keep(slice(-max(MEMORY, len(detections)), None))

    def scale(self) -> float:
        """The factor from pixels to the scene in which the median box has the usual height."""
        middle = len(self) // 2
        return USUAL_HEIGHT / float(np.partition(self.height, middle)[middle]) if len(self) else 1.0

    def describe(self, scores: np.ndarray) -> np.ndarray:
        """Remembered scores as cues that mean much the same for any detector, ``(N, SCORE_CUES)``.

        The cues are the rank, the level between the stream's extremes, that level's log-odds, the stream's mean level,
        and a 1. All are 0 when the scores are constant or flags, which says nothing about confidence.
        """
        cues = np.zeros((len(scores), SCORE_CUES))
        if not len(scores):
            return cues
        known = np.sort(self.score)
        lowest, highest = known[0], known[-1]
        flags = lowest == 0 and highest == 1 and known[known.searchsorted(0, "right")] == 1
        if (lowest == highest and not 0 < lowest < 0.5) or flags:
            return cues
        floor = min(lowest, highest - 1) if lowest < 0 else 0.0  # margins that hardly differ are all good
        span = max(highest - floor, 0.5)  # a stream of nothing but weak scores stays weak
        level = (scores - floor) / span
        cues[:, 0] = (known.searchsorted(scores) + known.searchsorted(scores, "right")) / len(known) - 1
        cues[:, 1] = 2 * level - 1
        cues[:, 2] = np.log((level + 0.01) / (1.005 - level)) / 3
        cues[:, 3] = 2 * (known.mean() - floor) / span - 1
        cues[:, 4] = 1
        return cues
