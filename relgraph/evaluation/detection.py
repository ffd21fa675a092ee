"""Detection quality by Pascal VOC's rules: precision, recall and average precision at an overlap of one half."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.evaluation.matching import closest
from relgraph.evaluation.pairing import Part, pair_classes

log = logging.getLogger(__name__)

SHARES = ("AP", "AP11", "Precision", "Recall")
COUNTS = ("TP", "FP", "FN")


@dataclass(frozen=True)
class PrecisionRecall:
    """One class's curve, with a point for each distinct score from the highest down, so ties have no order.

    Attributes:
        scores: The lowest score accepted at each point.
        hits: The true boxes found by then.
        accepted: The detections accepted by then.
        true_boxes: How many there are to find.
    """

    scores: np.ndarray
    hits: np.ndarray
    accepted: np.ndarray
    true_boxes: int

    @property
    def precision(self) -> np.ndarray:
        """The share of accepted detections that are right."""
        return self.hits / self.accepted

    @property
    def recall(self) -> np.ndarray:
        """The share of true boxes that are found."""
        return self.hits / self.true_boxes

    def summary(self) -> dict[str, float]:
        """All-point and 11-point average precision, and the curve's last point. Shares are in percent."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        eleven_points = (10 * self.hits).searchsorted(np.arange(11) * self.true_boxes)
        hits, accepted = int(self.hits.max(initial=0)), int(self.accepted.max(initial=0))
        return {
            "AP": 100 * float(envelope @ np.diff(self.recall, prepend=0)),
            "AP11": 100 * float(np.append(envelope, 0)[eleven_points].mean()),
            "Precision": 100 * hits / max(accepted, 1),
            "Recall": 100 * hits / self.true_boxes,
            "TP": hits,
            "FP": accepted - hits,
            "FN": self.true_boxes - hits,
        }


def detection_curves(sequences: Iterable[Sequence], detections: Mapping[str, BoxTable]) -> dict[str, PrecisionRecall]:
    """The curve of each class that the ground truth scores, by its label, over all sequences together."""
    parts, curves = pair_classes(sequences, detections), {}
    for label in dict.fromkeys(part.label for part in parts):
        own = [part for part in parts if part.label == label]
        scores, is_hit = map(np.concatenate, zip(*map(_judge, own), strict=True))
        curves[label] = _curve(scores, is_hit, sum(int(part.scored.sum()) for part in own))
    judged = sum(curve.accepted.max(initial=0) for curve in curves.values())
    if excused := sum(len(part.result) for part in parts) - judged:
        log.info(
            "left out detections that lie on distractors or ignored boxes, or lack a coordinate: %s", f"{excused:,}"
        )
    return curves


def summarise_curves(curves: Mapping[str, PrecisionRecall]) -> dict[str, dict[str, float]]:
    """A row for each class, and ``COMBINED``: the mean of the shares over classes, and the sum of the counts."""
    rows = {label: curve.summary() for label, curve in curves.items()}
    totals = {column: sum(row[column] for row in rows.values()) for column in (*SHARES, *COUNTS)}
    rows["COMBINED"] = totals | {column: totals[column] / len(curves) for column in SHARES}
    return {name: {column: round(value, 3) for column, value in row.items()} for name, row in rows.items()}


def evaluate_detections(
    sequences: Iterable[Sequence], detections: Mapping[str, BoxTable]
) -> dict[str, dict[str, float]]:
    """Score each sequence's detections, given by its name. See :func:`summarise_curves` for the result."""
    return summarise_curves(detection_curves(sequences, detections))


def _judge(part: Part) -> tuple[np.ndarray, np.ndarray]:
    """The scores of the detections that count, and which are hits.

    Each claims the true box it overlaps most, and the best score wins it. A claim on an excused box does not count.
    """
    relevant = part.scored | part.excused
    found = part.result[np.isfinite(part.result.boxes).all(axis=1)]
    found = found[np.argsort(-found.scores, kind="stable")]
    claims, _ = closest(part.truth[relevant], found)
    claimed, winners = np.unique(claims, return_index=True)
    is_hit = np.isin(np.arange(len(found)), winners[claimed >= 0])
    counts = ~np.isin(claims, np.flatnonzero(part.excused[relevant]))
    return found.scores[counts], is_hit[counts]


def _curve(scores: np.ndarray, is_hit: np.ndarray, true_boxes: int) -> PrecisionRecall:
    negated, point, accepted = np.unique(-scores, return_inverse=True, return_counts=True)
    hits = np.bincount(point[is_hit], minlength=len(negated))
    return PrecisionRecall(-negated, hits.cumsum(), accepted.cumsum(), true_boxes)
