"""What is scored against what: each sequence's ground truth and result, class by class."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from relgraph.boxes import iou
from relgraph.data.boxfile import repeated_identity
from relgraph.data.classes import NO_CLASS, PERSON, follows_motchallenge
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.evaluation.labels import (
    UNLABELLED,
    confusion,
    counterpart,
    labels_of,
    refuse_names_against_numbers,
    shared_labels,
    tally,
)
from relgraph.evaluation.matching import MATCH_OVERLAP, rows_by_frame
from relgraph.evaluation.numbering import check_frames

log = logging.getLogger(__name__)

DISTRACTORS = (2, 7, 8, 12)  # person on a vehicle, static person, distractor, reflection
MOT20_DISTRACTORS = (*DISTRACTORS, 6)  # and non-motorised vehicle

Labels = list[tuple[np.ndarray, np.ndarray]]  # for each sequence, of its true boxes and of its results


class Part(NamedTuple):
    """One class of one sequence. Of its true boxes some are ``scored``; a result on an ``excused`` one is left out."""

    sequence: str
    label: str
    truth: BoxTable
    scored: np.ndarray
    excused: np.ndarray
    result: BoxTable


class FramePair(NamedTuple):
    """The identities that count in one frame, and the overlap of each true box (row) with each result (column)."""

    frame: int
    true_ids: np.ndarray
    result_ids: np.ndarray
    overlaps: np.ndarray


def pair_classes(sequences: Iterable[Sequence], results: Mapping[str, BoxTable]) -> list[Part]:
    """A part for each sequence and each class that is scored, with a notice of all that is left out.

    The results' classes are named by each sequence's ``class_names``. docs/evaluation.md gives the rules.
    """
    sequences = list(sequences)
    checked = [_checked(sequence, results) for sequence in sequences]
    if not checked:
        raise InputError("there are no sequences to score")
    named = any(sequence.truth_names for sequence in sequences)
    mot_rules = not named and follows_motchallenge(BoxTable.concatenate(truth for truth, _ in checked))
    wholes = [_whole(sequence, *tables, mot_rules) for sequence, tables in zip(sequences, checked, strict=True)]
    labels = [
        (labels_of(truth, {}), labels_of(result, sequence.class_names))
        if mot_rules
        else shared_labels(sequence, truth, result)
        for sequence, (truth, result) in zip(sequences, checked, strict=True)
    ]
    true_labels, found = map(np.concatenate, zip(*labels, strict=True))
    scored = np.concatenate([whole.scored for whole in wholes])
    if not scored.any():
        raise InputError("the ground truth has no box to score: it is empty, or its column 7 is 0 throughout")
    classes = ["class 1"] if mot_rules else sorted(set(true_labels[scored]), key=_natural_order)
    if set(found) <= {UNLABELLED}:
        if len(classes) > 1 and len(found):
            log.warning("the results have no classes, so the ground truth's %d are scored as one", len(classes))
        kept, label = [UNLABELLED], classes[0] if len(classes) == 1 else "all classes"
        parts = [whole._replace(label=label) for whole in wholes]
    elif len(classes) == 1:
        kept = [_counterpart(sequences, wholes, labels, classes[0], mot_rules), UNLABELLED]
        parts = [
            whole._replace(label=classes[0], result=whole.result[np.isin(own, kept)])
            for whole, (_, own) in zip(wholes, labels, strict=True)
        ]
    else:
        for sequence, tables in zip(sequences, checked, strict=True):
            refuse_names_against_numbers(sequence, *tables)
        _warn_of_other_numbering(_confusion(wholes, labels))
        kept = classes
        parts = [_of_class(whole, label, *own) for whole, own in zip(wholes, labels, strict=True) for label in classes]
    if not scored.all():
        reason = "that MOTChallenge's rules do not score" if mot_rules else "marked to be ignored by a 0 in column 7"
        log.info("left out true boxes %s: %s", reason, tally(true_labels[~scored]))
    if (others := ~np.isin(found, kept)).any():
        log.warning("left out results of classes that are not scored: %s", tally(found[others]))
    return parts


def pair_frames(part: Part) -> Iterator[FramePair]:
    """The frames to score, without the results that match an excused box."""
    truth, tracks = part.truth, part.result
    if repeat := repeated_identity(tracks):
        raise InputError(
            f"{part.sequence}: id {tracks.ids[repeat[0]]} appears twice in frame {tracks.frames[repeat[0]]}"
        )
    for frame, true_rows, rows in rows_by_frame(truth, tracks):
        overlaps = iou(truth.boxes[true_rows, None], tracks.boxes[rows])
        excused = part.excused[true_rows]
        if (overlaps[excused] >= MATCH_OVERLAP).any():
            eligible = np.where(overlaps >= MATCH_OVERLAP, overlaps, 0)
            matched_true, matched = linear_sum_assignment(-eligible)
            kept = np.ones(len(rows), bool)
            kept[matched] = ~(excused[matched_true] & (eligible[matched_true, matched] > 0))
            rows, overlaps = rows[kept], overlaps[:, kept]
        scored = part.scored[true_rows]
        yield FramePair(frame, truth.ids[true_rows[scored]], tracks.ids[rows], overlaps[scored])


def identified(results: Mapping[str, BoxTable]) -> dict[str, BoxTable]:
    """Tracks without their rows of id -1, which are counted."""
    for name, tracks in results.items():
        if len(tracks) and (tracks.ids == -1).all():
            raise InputError(f"the result for {name} has no identities: every id is -1")
        if count := (tracks.ids == -1).sum():
            log.warning("%s: left out %d of %d rows, which have no identity (id -1)", name, count, len(tracks))
    return {name: tracks[tracks.ids != -1] for name, tracks in results.items()}


def _checked(sequence: Sequence, results: Mapping[str, BoxTable]) -> tuple[BoxTable, BoxTable]:
    """A sequence's ground truth and result, checked to belong together."""
    if sequence.truth is None:
        raise InputError(f"{sequence.name} has no ground truth")
    if sequence.name not in results:
        raise InputError(f"there is no result for {sequence.name}")
    truth, result = sequence.truth, results[sequence.name]
    check_frames(sequence.name, sequence.frames, truth, result)
    if 0 < np.abs(result.boxes).max(initial=0) <= 1.5 < truth.boxes.max(initial=0):
        raise InputError(f"{sequence.name}: the results lie in 0-1, but the ground truth is in pixels")
    return truth, result


def _whole(sequence: Sequence, truth: BoxTable, result: BoxTable, mot_rules: bool) -> Part:
    scored, excused = truth.scores != 0, truth.scores == 0
    if mot_rules:
        scored &= np.isin(truth.classes, (NO_CLASS, PERSON))
        excused = np.isin(truth.classes, MOT20_DISTRACTORS if sequence.name.startswith("MOT20") else DISTRACTORS)
    return Part(sequence.name, "", truth, scored, excused, result)


def _of_class(whole: Part, label: str, true_labels: np.ndarray, labels: np.ndarray) -> Part:
    rows = true_labels == label
    result = whole.result[labels == label]
    return Part(whole.sequence, label, whole.truth[rows], whole.scored[rows], whole.excused[rows], result)


def _counterpart(sequences: list[Sequence], wholes: list[Part], labels: Labels, only: str, mot_rules: bool) -> str:
    """The results' label for the only class that is scored."""
    present = {label for _, own in labels for label in set(own)}
    by_name = only in present and all(each.truth_names and each.class_names for each in sequences)
    hits = Counter() if by_name or len(present) == 1 else _confusion(wholes, labels)
    match = counterpart(None if mot_rules else only, present, hits)
    if match != only and match in present:
        log.info("scoring the results' %s as the ground truth's %s", match, only)
    return match


def _confusion(wholes: list[Part], labels: Labels) -> Counter[tuple[str, str]]:
    hits: Counter[tuple[str, str]] = Counter()
    for whole, (true_labels, own) in zip(wholes, labels, strict=True):
        hits += confusion(whole.truth[whole.scored], true_labels[whole.scored], whole.result, own)
    return hits


def _warn_of_other_numbering(hits: Counter[tuple[str, str]]) -> None:
    for (true_label, label), count in hits.most_common():
        if true_label != label and 2 * count > sum(n for (_, own), n in hits.items() if own == label):
            log.warning(
                "the results' %s lies mostly on true boxes of %s: do both mean the same classes?", label, true_label
            )
            return


def _natural_order(label: str) -> tuple[int, str]:
    return len(label) if label[-1].isdigit() else 0, label
