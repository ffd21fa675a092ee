"""How often the detector runs, as told by the frames that have boxes."""

from itertools import pairwise

import numpy as np

LONGEST = 2.5  # seconds: a longer wait for boxes is an empty scene, and no slow detector
WAITS = 6  # that are remembered


def detector_runs(frames: np.ndarray, frame_rate: float) -> tuple[np.ndarray, float]:
    """For all of a video's frames with boxes, in order: which run of the detector each is, and its runs a second."""
    waits = np.diff(frames, prepend=frames[:1])
    usual = np.median(waits[1:]) if len(waits) > 1 else 1
    step = waits[1:][waits[1:] <= 1.5 * usual].mean() if 1 < usual <= LONGEST * frame_rate else 1
    return np.maximum(np.rint(waits / step), 1).astype(np.int64).cumsum(), frame_rate / step


class Cadence:
    """Tells, online, the frames that a detector skipped from those in which it found nothing.

    Attributes:
        times: Those of the latest frames with boxes.
    """

    def __init__(self, frame_rate: float) -> None:
        self.frame_seconds = 1 / frame_rate
        self.times: list[float] = []
        self._waits: list[float] = []

    def note(self, time: float) -> None:
        """The frame at this time has boxes."""
        self.times = [*self.times[-WAITS:], time]
        self._waits = sorted([b - a for a, b in pairwise(self.times) if b - a <= LONGEST])

    def interval(self) -> float:
        """The seconds between the detector's runs: the longest wait that was no one-off, and at least a frame."""
        return max([self.frame_seconds, *self._waits[-2:-1]])

    def skipped(self, time: float) -> bool:
        """Whether the frame at this time has no boxes, and comes too soon for the detector to have run again."""
        if not self.times or not (waited := time - self.times[-1]):
            return False
        if not self._waits:
            return waited <= LONGEST
        usual = self._waits[max(len(self._waits) - 2, 0)]
        return usual > 1.5 * self.frame_seconds and waited < 1.5 * usual
