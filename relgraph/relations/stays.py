"""From scored encounters to each person's stays in groups, and from those back to the groups of one frame."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from relgraph.relations.encounters import Columns
from relgraph.relations.grouping import Grouping

Stay = tuple[int, int, int, int]  # a group, a person, a first moment and one past the last


def find_stays(encounters: Columns, probabilities: np.ndarray) -> Iterator[Stay]:
    """Regroup whenever an encounter starts or ends, given how likely each is to be between companions."""
    changes: dict[int, dict[tuple[int, int], float]] = defaultdict(dict)
    columns = (encounters["ids"], encounters["first"], encounters["last"], probabilities)
    for (one, other), first, last, probability in zip(*(column.tolist() for column in columns), strict=True):
        changes[first][one, other], changes[last + 1][one, other] = probability, 0
    grouping = Grouping()
    current: dict[tuple[int, int], float] = {}
    since: dict[tuple[int, int], int] = {}
    for now in sorted(changes):
        current = {pair: probability for pair, probability in (current | changes[now]).items() if probability}
        members = grouping.update(current).items()
        yield from (
            (group, person, first, now) for (person, group), first in since.items() if (person, group) not in members
        )
        since = {member: since.get(member, now) for member in members}


class Membership:
    """Who is in which group in any frame, by a table that :func:`~relgraph.relations.find_groups` returned."""

    def __init__(self, groups: pd.DataFrame) -> None:
        self.stays: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for first, last, group, person in sorted(groups[["first_frame", "last_frame", "group", "id"]].values.tolist()):
            self.stays[person].append((first, last, group))

    def at(self, frame: int, ids: Iterable[int]) -> dict[int, int]:
        """The group of each of these identities that has one in the frame."""
        groups = {}
        for person in ids:
            stays = self.stays.get(person, [])
            begun = bisect_right(stays, frame, key=lambda stay: stay[0])
            if begun and frame <= stays[begun - 1][1]:
                groups[person] = stays[begun - 1][2]
        return groups
