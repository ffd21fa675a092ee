"""Class numbers, their names, and MOTChallenge's conventions for both."""

import unicodedata
import zlib
from collections.abc import Iterable, Mapping

import numpy as np

from relgraph.data.table import BoxTable

PERSON, NO_CLASS = 1, -1
DISTRACTOR, LAST_MOT_CLASS = 8, 13


def tidy_name(name: str) -> str:
    """A class's name without padding, in Unicode's usual form."""
    return unicodedata.normalize("NFKC", name).strip()


def plain_name(name: str) -> str:
    """A class's name in the one spelling by which names are compared."""
    name = tidy_name(name).lower()
    return "person" if name == "pedestrian" else name


def class_number(name: str) -> int:
    """People are 1, as in MOTChallenge. Any other name becomes a checksum, the same in every file."""
    name = plain_name(name)
    return PERSON if name == "person" else zlib.crc32(name.encode()) % 10**7


def class_label(number: int, names: Mapping[int, str]) -> str:
    """What tables and messages call a class."""
    return "no class" if number == NO_CLASS else f"class {plain_name(names.get(number, str(number)))}"


def people_label(labels: Iterable[str]) -> str:
    """Which label is people's: the one named so, else 0 where classes count from there as YOLO's do, else 1."""
    present = set(labels)
    return next((label for label in ("class person", "class people", "class 0") if label in present), "class 1")


def follows_motchallenge(truth: BoxTable) -> bool:
    """Whether ground truth is labelled as MOTChallenge's is: classes 1 to 13, of which only the first counts.

    Conversions of other data sets may leave class 8, "distractor", unflagged. They give a visibility, as MOT17 does.
    """
    counted = truth[truth.scores != 0]
    pedestrians = np.isin(counted.classes, (NO_CLASS, PERSON))
    distractors = (counted.classes == DISTRACTOR) & (counted.visibility >= 0) & pedestrians.any()
    return bool((pedestrians | distractors).all() and np.isin(truth.classes, (-1, *range(1, LAST_MOT_CLASS + 1))).all())
