"""Which class of a result is which class of the ground truth."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from relgraph.data.classes import NO_CLASS, PERSON, class_label, class_number, people_label
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.evaluation.matching import closest, sampled

UNLABELLED = class_label(NO_CLASS, {})
CHECKSUMS_FROM = 10_000  # a class number below this is a detector's or a labeller's, and was not made from a name


def labels_of(table: BoxTable, names: Mapping[int, str]) -> np.ndarray:
    """The label of each row's class."""
    numbers, rows = np.unique(table.classes, return_inverse=True)
    return np.array([class_label(number, names) for number in numbers.tolist()], object)[rows]


def shared_labels(sequence: Sequence, truth: BoxTable, result: BoxTable) -> tuple[np.ndarray, np.ndarray]:
    """Both sides' labels, equal where the classes are: by name if both sides have names, and else by number."""
    true_names = sequence.truth_names or _recovered(truth, sequence.class_names)
    names = sequence.class_names or _recovered(result, sequence.truth_names)
    return labels_of(truth, true_names or names), labels_of(result, names or true_names)


def refuse_names_against_numbers(sequence: Sequence, truth: BoxTable, result: BoxTable) -> None:
    """Numbers that were made from names say nothing about another file's numbers."""
    sides = (("ground truth", sequence.truth_names, truth), ("results", sequence.class_names, result))
    for (named, names, _), (numbered, other_names, table) in (sides, sides[::-1]):
        made_up = any(number == class_number(name) != PERSON for number, name in names.items())
        numbers = np.setdiff1d(table.classes[table.classes < CHECKSUMS_FROM], (NO_CLASS, PERSON, *names))
        if made_up and not other_names and len(numbers):
            raise InputError(
                f"{sequence.name}: classes have names in the {named} ({', '.join(list(names.values())[:5])}) but "
                f"numbers in the {numbered} ({', '.join(map(str, np.unique(table.classes)[:5]))}), and nothing says "
                "which is which; give both a class_id or a class_name column"
            )


def confusion(
    truth: BoxTable, true_labels: np.ndarray, result: BoxTable, labels: np.ndarray
) -> Counter[tuple[str, str]]:
    """How often a result of each label lies on a true box of each, in a sample of frames."""
    rows = sampled(result)
    claims, _ = closest(truth, result[rows])
    return Counter(zip(true_labels[claims[claims >= 0]], labels[rows][claims >= 0], strict=True))


def counterpart(true_label: str | None, labels: set[str], hits: Counter[tuple[str, str]]) -> str:
    """Which of a result's classes is the ground truth's only one, which is people if ``true_label`` is None.

    It is the expected one, unless another lies on the true boxes ten times as often, as cars do on KITTI's class 1.
    """
    expected = true_label or people_label(labels)
    counts = {label: sum(count for (_, own), count in hits.items() if own == label) for label in sorted(labels)}
    best = max(counts, key=counts.__getitem__)
    wins = len(labels) == 1 or counts[best] > 10 * counts.get(expected, 0)
    return best if wins and best != UNLABELLED else expected


def tally(labels: np.ndarray) -> str:
    """``12 of class car, 3 of class 7``."""
    counts = Counter(labels.tolist()).most_common()
    return ", ".join([f"{count:,} of {label}" for label, count in counts[:12]] + ["and others"] * (len(counts) > 12))


def _recovered(table: BoxTable, other_names: Mapping[int, str]) -> dict[int, str]:
    """The names behind a table's numbers, if those are checksums of the other side's names."""
    names = {class_number(name): name for name in other_names.values()}
    return names if np.isin(table.classes, list(names.keys() - {PERSON})).any() else {}
