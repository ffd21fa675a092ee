import numpy as np
import pytest

from relgraph.boxes import iou
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.evaluation.detection import evaluate_detections

A, B, NOWHERE = [100, 100, 150, 230], [300, 100, 350, 230], [0, 0, 9, 9]


def score(truth, found):
    return evaluate_detections([Sequence("a", 30, range(1, 9), truth=truth)], {"a": found})


def plain_loop(truth, found):
    taken, points = set(), []
    for rank, row in enumerate(np.argsort(-found.scores), 1):
        overlaps = iou(found.boxes[row], truth.boxes) * (truth.frames == found.frames[row])
        if overlaps.max() >= 0.5:
            taken.add(overlaps.argmax())
        points.append((len(taken) / len(truth), len(taken) / rank))

    def mean_best_precision(levels):
        return 100 * np.mean([max([p for r, p in points if r >= level], default=0) for level in levels])

    return mean_best_precision(np.arange(1, len(truth) + 1) / len(truth)), mean_best_precision(np.arange(11) / 10)


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_equals_a_plain_loop_for_each_class(seed):
    random = np.random.default_rng(seed)
    origins = random.uniform(0, 200, (40, 2))
    truth = BoxTable.of(random.integers(1, 5, 40), np.hstack([origins, origins + 50]), 1, 1, np.arange(40) % 2)
    seen = truth[random.integers(0, 40, 70)]
    found = BoxTable.of(
        seen.frames, seen.boxes + random.normal(0, 7, (70, 4)), -1, random.normal(size=70), seen.classes
    )
    expected = [plain_loop(truth[truth.classes == label], found[found.classes == label]) for label in (0, 1)]
    rows = [(row["AP"], row["AP11"]) for row in score(truth, found).values()]
    np.testing.assert_allclose(rows, [*expected, np.mean(expected, axis=0)], atol=1e-3)


@pytest.mark.parametrize("boxes", [[A, NOWHERE], [NOWHERE, A]])
def test_tied_scores_have_no_order(boxes):
    assert score(BoxTable.of(1, [A]), BoxTable.of(1, boxes))["COMBINED"]["AP"] == 50


def test_distractors_do_not_count_and_one_class_needs_no_matching_number():
    row = score(BoxTable.of(1, [A, B], [1, 2], [1, 0], [1, 7]), BoxTable.of(1, [A, B], classes=0))["COMBINED"]
    assert (row["TP"], row["FP"], row["FN"], row["AP"]) == (1, 0, 0, 100)


def test_no_detections_are_all_misses():
    row = score(BoxTable.of(1, [A]), BoxTable.of([], []))["COMBINED"]
    assert (row["AP"], row["AP11"], row["Precision"], row["FN"]) == (0, 0, 0, 1)
