"""Who is near whom, for how long, and how they move: the group model's inputs. Lengths are in body heights.

An encounter is a stretch of time in which two people stay near each other. It survives short gaps.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from relgraph.nn.group_model import PAIR_FEATURES, PERSON_FEATURES
from relgraph.relations.moments import MOMENT, Moment
from relgraph.relations.rule import motion_margins
from relgraph.relations.surroundings import SURROUNDINGS, surroundings
from relgraph.relations.viewpoint import View, Viewpoint
from relgraph.tracking.table import Table

REACH = 1.6  # how far apart the feet of two people in an encounter can be
NEIGHBOURS = 8  # at most, for each person
PATIENCE = 6  # moments for which a person or an encounter outlasts a gap
PACE_SECONDS, CENSUS_SECONDS = 2.0, 120.0  # the memories of running means
CLEAR_MARGIN = 4  # log-odds by which most companions of two satisfy the rule
LONG = 30  # moments; longer times all look the same

Columns = dict[str, np.ndarray]


class MomentGraph(NamedTuple):
    """One moment as the model sees it. ``pairs`` (2, P) are rows of the moment, and ``rows`` those of their table."""

    person_features: np.ndarray
    pairs: np.ndarray
    pair_features: np.ndarray
    rows: np.ndarray


class Encounters:
    """The people and encounters of the last few seconds.

    Args:
        channels: The width of the ``evidence`` column of :attr:`table`, in which the caller keeps a sum.
    """

    def __init__(self, channels: int = 0) -> None:
        two = np.zeros(2, np.int64)
        self.people = Table(
            id=0, born=0, last=0, time=0.0, steps=0, feet=np.zeros(2), velocity=np.zeros(2), pace=np.zeros(2)
        )
        self.table = Table(
            number=0,
            ids=two,
            born=two,
            first=0,
            last=0,
            count=0,
            time=0.0,
            offset=np.zeros(2),  # from one's feet to the other's
            formation=np.zeros(2),  # the running mean of that
            parting=np.zeros(2),  # the running mean of its change in a second
            sums=np.zeros(5),  # of the distance, of three measures of its change, and of the speed
            gaps=np.zeros(3),  # the sums of the offset and of the log of the ratio of the heights
            squares=np.zeros(3),  # and of their squares
            paces=np.zeros(6),  # the sums of what :func:`_compare_paces` returns
            surroundings=np.zeros(SURROUNDINGS),  # and of what :func:`surroundings` does
            swerves=np.zeros(2),  # the sums of the mean square of their changes of pace, and of the product of those
            nearness=0.0,  # the sum of the log of their height over the scene's mean
            view=np.zeros(2),
            crowding=0.0,  # the scene's mean number of neighbours
            evidence=np.zeros(channels, np.float32),
        )
        self.started = 0
        self.census = np.zeros(2)  # fading counts of neighbours and of people
        self.viewpoint = Viewpoint()

    def end(self, now: float) -> Columns:
        """Forget whoever has been gone for too long at moment ``now``, and return the encounters that are over."""
        self.people.keep(now - self.people.last <= PATIENCE)
        over = now - self.table.last > PATIENCE
        ended = {name: column[over] for name, column in self.table.columns().items()}
        self.table.keep(~over)
        return ended

    def step(self, moment: Moment) -> MomentGraph:
        """Take in the next moment."""
        x1, y1, x2, y2 = moment.boxes.T
        feet, height = np.column_stack([(x1 + x2) / 2, y2]), y2 - y1
        people, velocity, jerk = self._move_people(moment, feet)
        view = self.viewpoint.update(y2, height, jerk)
        ground = np.array([1, view.depth])
        pace = self.people.pace[people] / height[:, None] * ground
        swerve = velocity / height[:, None] * ground - pace
        pairs = _near_pairs(feet * [1, min(view.depth, 2.5)], height)
        rows = self._meet(moment, pairs, self.people.born[people])
        self.census = self.census * (1 - MOMENT / CENSUS_SECONDS) + (pairs.size, len(people))
        self.table.crowding[rows] = self.census[0] / self.census[1]

        person_features = np.empty((len(people), PERSON_FEATURES), np.float32)
        person_features[:, :2] = 2 * pace
        person_features[:, 2:4] = 4 * swerve
        person_features[:, 4] = duration(self.people.steps[people])
        person_features[:, 5] = np.bincount(pairs.ravel(), minlength=len(people)) / 4
        pair_features = self._move_pairs(
            rows, moment.times[pairs].mean(0), feet[pairs], height[pairs], pace[pairs], view
        )
        self.table.swerves[rows] += np.column_stack([(swerve[pairs] ** 2).mean(0).sum(1), swerve[pairs].prod(0).sum(1)])
        self._look_around(rows, pairs, len(people), view)
        return MomentGraph(np.arcsinh(person_features), pairs, pair_features, rows)

    def _move_people(self, moment: Moment, feet: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each person's row, velocity in pixels since they were last seen, and its change (NaN if unknown)."""
        people = self.people
        new = ~np.isin(moment.ids, people.id)
        people.append(int(new.sum()), id=moment.ids[new], born=moment.number, feet=feet[new])
        order = people.id.argsort()
        rows = order[people.id.searchsorted(moment.ids, sorter=order)]
        seconds = np.maximum(moment.times - people.time[rows], MOMENT / 2)[:, None]
        velocity = (feet - people.feet[rows]) / seconds
        people.steps[rows] += ~new
        people.pace[rows] += _rate(people.steps[rows], seconds) * (velocity - people.pace[rows])
        jerk = np.where(people.steps[rows, None] > 1, velocity - people.velocity[rows], np.nan)
        people.velocity[rows] = velocity
        people.feet[rows], people.time[rows], people.last[rows] = feet, moment.times, moment.number
        return rows, velocity, jerk

    def _meet(self, moment: Moment, pairs: np.ndarray, born: np.ndarray) -> np.ndarray:
        """The row of each pair's encounter, which starts now if there is none."""
        table, ids = self.table, moment.ids[pairs.T]
        known = {(one, other): row for row, (one, other) in enumerate(table.ids.tolist())}
        rows = np.array([known.get((one, other), -1) for one, other in ids.tolist()], np.int64)
        new = rows < 0
        places = np.arange(new.sum())
        rows[new] = len(table) + places
        table.append(
            len(places), number=self.started + places, ids=ids[new], born=born[pairs.T[new]], first=moment.number
        )
        self.started += len(places)
        table.last[rows] = moment.number
        table.count[rows] += 1
        return rows

    def _move_pairs(
        self, rows: np.ndarray, time: np.ndarray, feet: np.ndarray, height: np.ndarray, pace: np.ndarray, view: View
    ) -> np.ndarray:
        """Features that do not depend on which of the two comes first. A camera's shift cancels in most of them."""
        table, count, ground = self.table, self.table.count[rows], np.array([1, view.depth])
        offset = (feet[1] - feet[0]) / height.mean(0)[:, None]
        seconds = np.maximum(time - table.time[rows], MOMENT / 2)[:, None]
        parting = np.where(count[:, None] > 1, (offset - table.offset[rows]) / seconds, (pace[1] - pace[0]) / ground)
        table.parting[rows] += _rate(count - 1, seconds) * (parting - table.parting[rows])
        table.formation[rows] += _rate(count, seconds / 3) * (offset - table.formation[rows])
        table.offset[rows], table.time[rows], table.view[rows] = offset, time, view.features

        vectors = np.stack([offset, parting, table.parting[rows], offset - table.formation[rows]], axis=1) * ground
        lengths, speed = np.linalg.norm(vectors, axis=2), np.linalg.norm(pace, axis=2)
        table.sums[rows] += np.column_stack([lengths, speed.mean(0)])
        gaps = np.column_stack([offset, np.log(height[1] / height[0])])
        table.gaps[rows] += gaps
        table.squares[rows] += gaps**2
        table.nearness[rows] += np.log(height.mean(0) / view.height)
        paces = _compare_paces(pace, vectors[:, 0], table.parting[rows])
        table.paces[rows] += paces
        features = np.empty((len(rows), PAIR_FEATURES), np.float32)
        features[:, :4] = lengths * [3, 8, 12, 8]
        features[:, 4:7] = np.abs(vectors[:, :3, 0]) * [3, 8, 12]  # across the image, whatever the camera's angle
        features[:, 7] = 3 * speed.mean(0)
        features[:, 8:10] = paces[:, [3, 2]] * [3, 1]
        features[:, 10] = 2 / count
        features[:, :11] = np.arcsinh(features[:, :11]) - 1
        features[:, 11:] = view.features
        return features

    def _look_around(self, rows: np.ndarray, pairs: np.ndarray, people: int, view: View) -> None:
        """Compare each pair with its neighbours, by where they have lately stood and how they have moved."""
        table, ground = self.table, np.array([1, view.depth])
        distance, parting = np.linalg.norm(np.stack([table.formation[rows], table.parting[rows]]) * ground, axis=2)
        affinity = expit((motion_margins(distance, parting, table.view[rows, 1]).min(1) - CLEAR_MARGIN) / 2)
        table.surroundings[rows] += surroundings(pairs, distance, affinity, people)


def _compare_paces(pace: np.ndarray, offset: np.ndarray, parting: np.ndarray) -> np.ndarray:
    """The slower speed, the speeds' difference, the headings' agreement, the gaps in file and abreast, and the drift.

    The drift is the change of the offset across the image, which no guess at the camera affects.
    """
    speed, heading = np.linalg.norm(pace, axis=2), pace.mean(0)
    agreement = 1 + (pace[0] * pace[1]).sum(1) / (speed.prod(0) + 0.01)
    along, aside = (offset * heading).sum(1), offset[:, 0] * heading[:, 1] - offset[:, 1] * heading[:, 0]
    in_file, abreast = np.abs([along, aside]) / (speed.mean(0) + 0.1)
    return np.column_stack([speed.min(0), np.ptp(speed, axis=0), agreement, in_file, abreast, np.abs(parting[:, 0])])


def _near_pairs(points: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Rows (2, P) of people within reach of each other and of about one size, the lower row first."""
    distance, other = KDTree(points).query(points, list(range(1, min(NEIGHBOURS + 1, len(points)) + 1)))
    one = np.broadcast_to(np.arange(len(points))[:, None], other.shape)
    small, large = np.minimum(height[one], height[other]), np.maximum(height[one], height[other])
    near = (one != other) & (distance <= REACH * (small + large) / 2) & (large < 2 * small)
    keys = np.unique(np.minimum(one, other)[near] * len(points) + np.maximum(one, other)[near])
    return np.stack(np.divmod(keys, len(points)))


def _rate(samples: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The weight of the latest sample in a running mean, which starts as a plain mean."""
    return np.maximum(1 / np.maximum(samples, 1)[:, None], np.minimum(seconds / PACE_SECONDS, 1))


def duration(moments: np.ndarray) -> np.ndarray:
    """A number of moments on the network's scale."""
    return np.log1p(np.minimum(moments, LONG)) / 1.5 - 1
