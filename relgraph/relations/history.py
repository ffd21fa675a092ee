"""Each encounter as a whole, so far or with hindsight: the features of :data:`relgraph.nn.group_model.HISTORY`."""

from typing import NamedTuple, Self

import numpy as np

from relgraph.nn.group_model import HISTORY, RULE_UNIT
from relgraph.relations.encounters import LONG, Columns, duration
from relgraph.relations.moments import Moment
from relgraph.relations.rule import motion_margins, time_margins

CROWDING = 1.5, 3.0, 8.5  # the fewest, the usual and the most neighbours that a person has in a scene


class Hindsight(NamedTuple):
    """The last moment of each encounter's two people, ``(P, 2)``, and the last moment of the recording."""

    last_seen: np.ndarray
    end: int

    @classmethod
    def of(cls, encounters: Columns, moments: list[Moment]) -> Self:
        """From all moments of a recording."""
        last_seen = {person: moment.number for moment in moments for person in moment.ids.tolist()}
        of_pairs = np.array([last_seen[person] for person in encounters["ids"].ravel().tolist()]).reshape(-1, 2)
        return cls(of_pairs, max(last_seen.values(), default=0))


def history_features(encounters: Columns, hindsight: Hindsight | None = None) -> np.ndarray:
    """A row for each row of these columns of :attr:`Encounters.table`. What only hindsight knows is 0 without it.

    With hindsight, the rows must be all encounters of the recording.
    """
    features = _timing(encounters, hindsight) | _motion(encounters) | _rule(encounters, hindsight)
    return np.column_stack([features[name] for name in HISTORY]).astype(np.float32)


def _timing(encounters: Columns, hindsight: Hindsight | None) -> Columns:
    born, first, last, count = (encounters[name] for name in ("born", "first", "last", "count"))
    features = {
        "length": duration(count),
        "arrival": duration(np.column_stack([first - born.max(1), np.ptp(born, axis=1), born.max(1)])),
        "continuity": 2 * count / (last - first + 1) - 2,
        "share_so_far": 4 * _shared_time(encounters, None) - 2,
    }
    if hindsight is None:
        unknown = "hindsight", "departure", "share", "other_meetings"
        return features | {name: np.zeros((len(count), HISTORY[name])) for name in unknown}
    last_seen, end = hindsight
    after = [last_seen.min(1) - last, np.ptp(last_seen, axis=1), end - last_seen.min(1)]
    return features | {
        "hindsight": np.ones(len(count)),
        "departure": duration(np.column_stack(after)),
        "share": 4 * _shared_time(encounters, hindsight) - 2,
        "other_meetings": _other_meetings(encounters),
    }


def _other_meetings(encounters: Columns) -> np.ndarray:
    count, distance = encounters["count"], encounters["sums"][:, 0]
    pair = np.unique(encounters["ids"], axis=0, return_inverse=True)[1].ravel()
    all_count, all_distance = (np.bincount(pair, values)[pair] for values in (count, distance))
    return np.column_stack([duration(all_count - count) + 1, 6 * (all_distance / all_count - distance / count)])


def _motion(encounters: Columns) -> Columns:
    count, sums = encounters["count"], ("sums", "gaps", "squares", "paces", "surroundings", "swerves")
    motion, gaps, squares, paces, neighbours, swerves = (encounters[name] / count[:, None] for name in sums)
    swerving = swerves[:, 0] + 1e-3
    fewest, usual, most = CROWDING
    return {
        "motion": np.log(motion * [2, 5, 7, 7, 2] + 0.1) * [2, 1.5, 1.5, 1, 1],
        "view": encounters["view"],
        "crowding": np.log((1 + encounters["crowding"].clip(fewest, most)) / (1 + usual)),
        "formation": np.arcsinh(np.abs(gaps) * [4, 12, 8]) - 1,
        "looseness": np.log(np.sqrt((squares - gaps**2).clip(0)) * [8, 24, 16] + 0.2),
        "paces": np.arcsinh(paces * [4, 12, 2, 4, 4, 12]) - 1,
        "surroundings": np.arcsinh(neighbours * [4, 4, 3, 3, 3, 3]) * 2 - 2,
        "synchrony": np.column_stack([np.log(100 * swerving) / 2, 2 * swerves[:, 1] / swerving]),
        "nearness": 3 * encounters["nearness"] / count,
    }


def _rule(encounters: Columns, hindsight: Hindsight | None) -> Columns:
    count, jitter = encounters["count"], encounters["view"][:, 1]
    distance, _, parting, _, _ = encounters["sums"].T / count
    share = _shared_time(encounters, hindsight)
    margins = np.hstack([motion_margins(distance, parting, jitter), time_margins(share, count, jitter)])
    return {"rule": margins.min(1) / RULE_UNIT, "rule_margins": np.tanh(margins / RULE_UNIT)}


def _shared_time(encounters: Columns, hindsight: Hindsight | None) -> np.ndarray:
    """Each encounter's share of the time in which either of its people was in view."""
    before = np.minimum(encounters["first"] - encounters["born"].min(1), LONG)
    after = 0 if hindsight is None else np.minimum(hindsight.last_seen.max(1) - encounters["last"], LONG)
    return encounters["count"] / (before + encounters["count"] + after)
