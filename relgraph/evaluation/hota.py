"""HOTA (Luiten et al. 2021) for all overlap thresholds at once."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from trackeval.metrics import HOTA

EPSILON = np.finfo(float).eps


class VectorisedHOTA(HOTA):
    """TrackEval's metric with the same results, less its loop over 19 thresholds in every frame."""

    def eval_sequence(self, data: dict[str, Any]) -> dict[str, Any]:
        if not (data["num_gt_dets"] and data["num_tracker_dets"]):
            return super().eval_sequence(data)
        true_lengths, track_lengths = (np.bincount(np.concatenate(data[side])) for side in ("gt_ids", "tracker_ids"))
        frames = list(zip(data["gt_ids"], data["tracker_ids"], data["similarity_scores"], strict=True))
        person, track, overlap = _matches(frames, true_lengths[:, None] + track_lengths)

        hit = overlap >= self.array_labels[:, None] - EPSILON  # a row for each threshold
        _, first, pair = np.unique(person * len(track_lengths) + track, return_index=True, return_inverse=True)
        together = np.array([np.bincount(pair, row) for row in hit])
        true_length, track_length, hits = true_lengths[person[first]], track_lengths[track[first]], together.sum(1)
        wholes = {"AssA": true_length + track_length - together, "AssRe": true_length, "AssPr": track_length}
        fields = {name: (together**2 / whole).sum(1) / np.maximum(hits, 1) for name, whole in wholes.items()}
        fields["LocA"] = np.divide(hit @ overlap, hits, out=np.ones(len(hits)), where=hits > 0)
        counts = {"HOTA_TP": hits, "HOTA_FN": data["num_gt_dets"] - hits, "HOTA_FP": data["num_tracker_dets"] - hits}
        return self._compute_final_fields(fields | counts)


def _matches(
    frames: list[tuple[np.ndarray, np.ndarray, np.ndarray]], joint_lengths: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The person, track and overlap of every match. Pairs that agree over the whole sequence are preferred."""
    shared = np.zeros(joint_lengths.shape)
    for people, tracks, overlaps in frames:
        rivalry = overlaps.sum(0) + overlaps.sum(1, keepdims=True) - overlaps
        shared[people[:, None], tracks] += overlaps / np.where(rivalry > EPSILON, rivalry, np.inf)
    agreement, found = shared / (joint_lengths - shared), []
    for people, tracks, overlaps in frames:
        rows, columns = linear_sum_assignment(-agreement[people[:, None], tracks] * overlaps)
        found.append((people[rows], tracks[columns], overlaps[rows, columns]))
    return tuple(map(np.concatenate, zip(*found, strict=True)))
