"""How often the detector runs, as told by the frames that have boxes."""

from itertools import pairwise

import numpy as np

from relgraph.tracking.table import Table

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
        detected: The ``time`` of the latest frames with boxes.
    """

    def __init__(self, frame_rate: float) -> None:
        self.frame_seconds, self.detected = 1 / frame_rate, Table(time=0.0)

    def note(self, time: float) -> None:
        """The frame at this time has boxes."""
        if len(self.detected) <= WAITS:
            self.detected.append(1, time=time)
        else:
            times = self.detected.time
            times[:-1], times[-1] = times[1:], time

    def interval(self) -> float:
        """The seconds between the detector's runs: the longest wait that was no one-off, and at least a frame."""
        return max([self.frame_seconds, *self._waits()[-2:-1]])

    def skipped(self, time: float) -> bool:
        """Whether the frame at this time has no boxes, and comes too soon for the detector to have run again."""
        waited = time - self.detected.time[-1] if len(self.detected) else 0
        if not waited:
            return False
        if not (waits := self._waits()):
            return waited <= LONGEST
        usual = waits[max(len(waits) - 2, 0)]
        return usual > 1.5 * self.frame_seconds and waited < 1.5 * usual

    def _waits(self) -> list[float]:
        return sorted(b - a for a, b in pairwise(self.detected.time.tolist()) if b - a <= LONGEST)
