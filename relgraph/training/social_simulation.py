"""Simulated parties on the ground that walk, stand in circles, queue, and wait to cross. Lengths are in metres.

A point of the ground is a complex number here, so that turning is multiplying.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from relgraph.training.camera_simulation import Walks, wander

RATE = 5  # points a second
SIZES = {1: 0.52, 2: 0.3, 3: 0.11, 4: 0.045, 5: 0.015, 6: 0.01}  # of parties, with their shares
PERSONAL_SPACE, LINGERING = 0.65, 2.0  # metres and seconds

Party = np.ndarray  # where its members are at each time, (members, times)


def simulate_parties(rng: np.random.Generator) -> Walks:
    """A square, a street or a platform for up to a minute, with its own mix of what people do there."""
    times = np.arange(0, rng.uniform(15, 50), 1 / RATE)
    half_length, half_width = rng.uniform(4, 11), rng.uniform(1.5, 6)
    square = _Square(times, complex(half_length, half_width), rng)
    parties: list[Party] = []
    for happening, chance in ((square.queue, 0.15), (square.crossing, 0.15), *[(square.wave, 0.5)] * 3):
        parties += happening() if rng.random() < chance else ()
    parties += [square.standers() for _ in range(rng.poisson(rng.uniform(0, 5)))]
    parties += [square.walkers() for _ in range(rng.poisson(rng.uniform(0.1, 0.8) ** 2 * times[-1]) + 2)]

    ids, paths, groups = count(1), {}, []
    for party in _keeping_apart(parties):
        groups.append([next(ids) for _ in party])
        for person, points in zip(groups[-1], party, strict=True):
            inside = np.flatnonzero((abs(points.real) < half_length) & (abs(points.imag) < half_width + 2))
            if len(inside) > 1:
                paths[person] = np.column_stack([times, points.real, points.imag])[inside[0] : inside[-1] + 1]
    return Walks(paths, [group for group in groups if len(group) > 1])


def _keeping_apart(parties: list[Party]) -> Iterator[Party]:
    """The parties that do not linger in the personal space of an earlier one, as strangers would not."""
    taken = parties[0][:0]
    for party in parties:
        if (abs(party[:, None] - taken) < PERSONAL_SPACE).any(0).sum(1).max(initial=0) < LINGERING * RATE:
            taken = np.concatenate([taken, party])
            yield party


class _Square:
    """Makes parties for a place that reaches from ``-corner`` to ``corner``, and is crossed mostly along its length."""

    def __init__(self, times: np.ndarray, corner: complex, rng: np.random.Generator) -> None:
        self.times, self.corner, self.rng = times, corner, rng
        self.disorder = rng.choice([0.05, 0.15, 0.8])  # of the headings, in radians
        self.haste = rng.uniform(0.7, 1.5)  # the usual speed, in metres a second
        self.gait = rng.uniform(0.03, 0.1)  # how far each step strays
        self.spacing = (0.5 + 0.1 * self.haste) * rng.lognormal(0, 0.07)  # between companions, who close up to stroll

    def walkers(self) -> Party:
        """A party that passes through, and may stop for a while."""
        rng, when = self.rng, self.rng.uniform(0, self.times[-1])
        moving = ~self._during(when, rng.uniform(3, 20) * (rng.random() < 0.15))
        return self._walk(self._spot(), when, self._heading(), self._speed() * moving)

    def standers(self) -> Party:
        """Someone who waits, or a circle that talks. They may walk up to their place, and away from it."""
        rng, when = self.rng, self.rng.uniform(0, self.times[-1])
        size = self._size() if rng.random() < 0.75 else int(rng.integers(3, 7))
        speed = self._speed() * ~self._during(when, rng.uniform(10, 150))
        radius = rng.uniform(0.55, 0.95) / (2 * np.sin(np.pi / max(size, 2)))
        circle = radius * np.exp(2j * np.pi * (np.arange(size) / size + rng.random()))
        return self._walk(self._spot(), when, self._heading(), speed, circle)

    def queue(self) -> Iterator[Party]:
        """Parties in a line that moves up now and then. Strangers leave a little more room than companions."""
        rng, heading, place = self.rng, self._heading(), self._spot() / 2
        advancing = self._wander(1.5) > rng.uniform(0.8, 2.5)
        for position in range(rng.integers(3, 8)):
            size = min(self._size(), 4)
            places = -0.4 * np.arange(size) + 0.25j * (-1) ** np.arange(size) * (size > 1)
            yield self._walk(place, 0, heading, 0.5 * np.roll(advancing, 3 * position), places, straying=0)
            place -= heading * (0.4 * (size - 1) + rng.uniform(0.7, 1.5))

    def crossing(self) -> Iterator[Party]:
        """Parties that wait side by side at a kerb, and set off at about one time."""
        rng, heading, place, green = self.rng, self._heading(), self._spot() / 2, self.rng.uniform(0, self.times[-1])
        for _ in range(rng.integers(2, 6)):
            places, speed = self._abreast(), self._speed() * (self.times > green + rng.exponential(0.8))
            place += 1j * heading * (np.ptp(places.imag) / 2 + rng.uniform(0.9, 2))
            yield self._walk(place + heading * rng.normal(0, 0.6), 0, heading, speed, places)
            place += 1j * heading * np.ptp(places.imag) / 2

    def wave(self) -> Iterator[Party]:
        """Strangers who come at one time and go one way, as from a train."""
        rng, heading, place, when = self.rng, self._heading(), self._spot(), self.rng.uniform(0, self.times[-1])
        for _ in range(rng.integers(2, 6)):
            place += heading * complex(-rng.uniform(0, 2.5), rng.normal(0, 1.2))
            yield self._walk(
                place, when, heading, np.full(len(self.times), self.haste * rng.lognormal(0, 0.07)), straying=0.05
            )

    def _walk(
        self,
        spot: complex,
        when: float,
        heading: complex,
        speed: np.ndarray,
        places: np.ndarray | None = None,
        straying: float = 0.12,
    ) -> Party:
        """A party that is at ``spot`` at the time ``when``. Its members sway about their ``places`` in it."""
        rng, places = self.rng, self._abreast() if places is None else places
        speed = np.convolve(np.pad(speed, RATE // 2, "edge"), np.ones(RATE) / RATE, "valid")
        velocity = heading * speed * np.exp(0.07 * self._wander(1.5) + 1j * straying * self._wander(2))
        path = np.cumsum(velocity) / RATE
        path += spot - path[self.times.searchsorted(when)]
        sway = rng.uniform(0.03, 0.14) * np.maximum(speed.clip(0, 1), rng.uniform(0.2, 1)) * (1 + 0.1 * len(places))
        slow, quick = (self._sway(len(places), seconds) for seconds in (1.5, 0.35))
        return path + heading * (places[:, None] + sway * slow + self.gait * (0.2 + speed.clip(0, 1)) * quick)

    def _abreast(self) -> np.ndarray:
        """A party's places side by side, in two rows if it is large."""
        size = self._size()
        row, column = np.divmod(np.arange(size), size if size < 4 else self.rng.integers(2, 5))
        places = self.spacing * self.rng.lognormal(0, 0.15) * (1j * column - 1.4 * row)
        return places - places.mean() + self.rng.normal(0, self.rng.choice([0.08, 0.08, 0.08, 0.3]), size)

    def _size(self) -> int:
        return int(self.rng.choice(list(SIZES), p=list(SIZES.values())))

    def _spot(self) -> complex:
        across, deep = self.rng.uniform(-0.8, 0.8, 2)
        return complex(across * self.corner.real, deep * self.corner.imag)

    def _heading(self) -> complex:
        return complex(self.rng.choice([-1, 1]) * np.exp(1j * self.rng.normal(0, self.disorder)))

    def _speed(self) -> float:
        return self.haste * self.rng.lognormal(0, 0.16)

    def _during(self, when: float, seconds: float) -> np.ndarray:
        return abs(self.times - when) < seconds / 2

    def _sway(self, people: int, seconds: float) -> np.ndarray:
        along, aside = wander(self.rng, (len(self.times), 2 * people), seconds * RATE).T.reshape(2, people, -1)
        return along + 0.7j * aside

    def _wander(self, seconds: float) -> np.ndarray:
        return wander(self.rng, (len(self.times), 1), seconds * RATE)[:, 0]
