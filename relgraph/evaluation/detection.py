"""Detection quality by Pascal VOC's rules: precision, recall and average precision at an overlap of one half."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from relgraph.boxes import iou
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.evaluation.pairing import MATCH_OVERLAP, distractor_rows, rows_by_frame, with_results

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


def detection_curves(sequences: Iterable[Sequence], detections: Mapping[str, BoxTable]) -> dict[int, PrecisionRecall]:
    """The curve of each class that the ground truth scores, over all sequences together.

    A box with no class is a pedestrian, class 1. If both sides have a single class, it is taken to be the same one.
    """
    paired = with_results(sequences, detections)
    true_classes = np.unique(np.concatenate([_classes(truth)[truth.scores != 0] for _, truth, _ in paired]))
    found_classes = np.unique(np.concatenate([_classes(found) for _, _, found in paired]))
    if not len(true_classes):
        raise InputError("the ground truth has no box to score: column 7 is 0 throughout")
    single_class = len(true_classes) == len(found_classes) == 1
    curves = {}
    for label in true_classes.tolist():
        judged, true_boxes = [], 0
        for name, truth, found in paired:
            wanted = (_classes(truth) == label) & (truth.scores != 0)
            relevant = wanted | (distractor_rows(name, truth) & (truth.scores == 0))
            candidates = found[np.isfinite(found.boxes).all(axis=1) & (single_class | (_classes(found) == label))]
            judged.append(_judge(truth[relevant], candidates))
            true_boxes += int(wanted.sum())
        scores, is_hit = map(np.concatenate, zip(*judged, strict=True))
        curves[label] = _curve(scores, is_hit, true_boxes)
    return curves


def summarise_curves(curves: Mapping[int, PrecisionRecall]) -> dict[str, dict[str, float]]:
    """A row for each class, and ``COMBINED``: the mean of the shares over classes, and the sum of the counts."""
    rows = {f"class {label}": curve.summary() for label, curve in curves.items()}
    totals = {column: sum(row[column] for row in rows.values()) for column in (*SHARES, *COUNTS)}
    rows["COMBINED"] = totals | {column: totals[column] / len(curves) for column in SHARES}
    return {name: {column: round(value, 3) for column, value in row.items()} for name, row in rows.items()}


def evaluate_detections(
    sequences: Iterable[Sequence], detections: Mapping[str, BoxTable]
) -> dict[str, dict[str, float]]:
    """Score each sequence's detections, given by its name. See :func:`summarise_curves` for the result."""
    return summarise_curves(detection_curves(sequences, detections))


def _classes(table: BoxTable) -> np.ndarray:
    return np.where(table.classes == -1, 1, table.classes)


def _judge(truth: BoxTable, found: BoxTable) -> tuple[np.ndarray, np.ndarray]:
    """The scores of the detections that count, and which are hits.

    Each claims the true box it overlaps most, and the best score wins it. A claim on an unscored box does not count.
    """
    found = found[np.argsort(-found.scores, kind="stable")]
    claims = np.full(len(found), -1)
    for _, true_rows, rows in rows_by_frame(truth, found):
        if len(true_rows):
            overlaps = iou(found.boxes[rows, None], truth.boxes[true_rows])
            claims[rows] = np.where(overlaps.max(axis=1) >= MATCH_OVERLAP, true_rows[overlaps.argmax(axis=1)], -1)
    claimed, winners = np.unique(claims, return_index=True)
    is_hit = np.isin(np.arange(len(found)), winners[claimed >= 0])
    counts = ~np.isin(claims, np.flatnonzero(truth.scores == 0))
    return found.scores[counts], is_hit[counts]


def _curve(scores: np.ndarray, is_hit: np.ndarray, true_boxes: int) -> PrecisionRecall:
    negated, point, accepted = np.unique(-scores, return_inverse=True, return_counts=True)
    hits = np.bincount(point[is_hit], minlength=len(negated))
    return PrecisionRecall(-negated, hits.cumsum(), accepted.cumsum(), true_boxes)
