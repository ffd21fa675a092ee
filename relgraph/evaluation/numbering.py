"""Checks that a result and its ground truth number their frames alike."""

import logging
from dataclasses import replace

import numpy as np

from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.evaluation.matching import MATCH_OVERLAP, closest, sampled

log = logging.getLogger(__name__)


def check_frames(name: str, frames: range, truth: BoxTable, result: BoxTable) -> None:
    """Refuse a result that leaves the sequence's ``frames``, or that fits the truth better when it is renumbered.

    A tracker that lags also fits better a frame earlier, but it ends when the truth does, and only gets a warning.
    """
    if not len(result):
        return
    first, last = int(result.frames.min()), int(result.frames.max())
    one_late = len(truth) > 0 and truth.frames.min() == 0 and (first, last) == (1, truth.frames.max() + 1)
    if first < frames.start or one_late:
        raise InputError(
            f"{name}: the results number their frames from {first}, but the ground truth from {frames.start}"
        )
    if last >= frames.stop:
        raise InputError(f"{name}: the results reach frame {last}, but the sequence ends at {frames.stop - 1}")
    if not len(truth):
        return
    start, end = first - int(truth.frames.min()), last - int(truth.frames.max())
    for shift in dict.fromkeys(filter(None, (end, start, 1, -1))):
        if _fits_better(truth, result, shift, ends_agree=(start, end).count(shift) if shift == end else 0):
            frame = max(first, int(truth.frames.min()) + shift)
            doubt = (
                f"{name}: frame {frame} of the results looks like frame {frame - shift} of the ground truth, "
                "as if the two were numbered from different first frames"
            )
            if end or start == shift:
                raise InputError(f"{doubt}; add {-shift} to the results' frame numbers")
            log.warning("%s, or the tracks are out of step", doubt)
            return


def _fits_better(truth: BoxTable, result: BoxTable, shift: int, ends_agree: int) -> bool:
    """Whether a result is ``shift`` frames late. Less evidence will do if the last frames then agree, or both ends."""
    first, last = truth.frames.min(), truth.frames.max()
    same_rows = last - first > 1 and np.array_equal(np.sort(result.frames) - shift, np.sort(truth.frames))
    inside = (result.frames - shift >= first) & (result.frames - shift <= last)
    if abs(shift) == 1:  # the frames at either end prove nothing
        inside &= (result.frames >= first) & (result.frames <= last)
    sample = result[inside][sampled(result[inside])]
    now, moved = (closest(truth, replace(sample, frames=sample.frames - by))[1] for by in (0, shift))
    found = np.maximum(now, moved) >= MATCH_OVERLAP
    if found.sum() < max(2, 0.2 * len(found)):
        return False
    gain = (moved - now)[found]
    if (same_rows and gain.mean() >= 0) or (ends_agree == 2 and gain.mean() > 0):  # still boxes can show no more
        return True
    halves_the_error = gain.mean() > 0.5 * (1 - now[found]).mean()
    is_significant = gain.mean() > max(4 * gain.std() / np.sqrt(len(gain)), 1e-4)
    return bool(is_significant and (halves_the_error or (ends_agree and abs(shift) == 1)))
