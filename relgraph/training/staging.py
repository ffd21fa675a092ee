"""What labelled footage seldom shows: a few objects on ruled paths, with a detector that is nearly perfect."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from relgraph.boxes import to_corners
from relgraph.data.table import BoxTable

SIZE = (1280, 720)


def staged_scene(frames: int, rate: float, rng: np.random.Generator) -> tuple[BoxTable, np.ndarray]:
    """Walkers, vehicles or balls, alone and in parties that turn together, and which of their boxes go undetected."""
    height, kinds = np.exp(rng.uniform(np.log(50), np.log(200))), rng.dirichlet([0.6, 0.15, 0.12])
    paths, hidden = [], list[bool]()
    for _ in range(rng.choice([1, 1, 2, 2, 3, 4, 6, 8])):
        kind = rng.choice(3, p=kinds)
        party = [_ball(frames, rate, rng)] if kind == 2 else _party(frames, rate, height, kind == 1, rng)
        for path in party:
            paths += [path, *_successor(path, rate, rng)]
        hidden += [len(party) > 1] * (len(paths) - len(hidden))

    ticks, tables, gaps = np.arange(frames), [], []
    hiding, late = max(rng.uniform(-0.1, 0.3), 0), rng.uniform(-1.5, 0.7)
    for number, (path, in_company) in enumerate(zip(paths, hidden, strict=True), 1):
        inside = (path[:, :2] > 0).all(1) & (path[:, :2] < SIZE).all(1)
        first = rng.uniform(late, late + 0.7) * frames * (rng.random() < 0.5)
        last = rng.uniform(0.3, 6 if in_company else 2) * frames
        there, missed = inside & (ticks >= first) & (ticks <= last), np.zeros(frames, bool)
        for start in max(first, 0) + 0.4 * rate + rng.uniform(0, frames, rng.poisson(hiding * frames / rate)):
            missed |= (ticks >= start) & (ticks < start + rng.uniform(0.1, 2.2) * rate)
        tables.append(BoxTable.of(ticks, to_corners(path), number)[there])
        gaps.append(missed[there])
    return BoxTable.concatenate(tables), np.concatenate(gaps)


def _party(frames: int, rate: float, height: float, wide: bool, rng: np.random.Generator) -> list[np.ndarray]:
    """The centres and sizes of objects that keep their formation."""
    height *= np.exp(rng.normal(0, 0.2))
    width, pace = height * (rng.uniform(0.9, 2.5) if wide else rng.uniform(0.3, 0.5)), 2 if wide else 0.7
    legs = np.cumsum(rng.random(frames) < max(rng.uniform(-0.4, 0.6), 0) / rate)
    velocities = height * rng.normal(0, [pace, pace / 4], (legs[-1] + 1, 2)) * (rng.random((legs[-1] + 1, 1)) < 0.8)
    route = gaussian_filter1d(velocities[legs], max(rng.uniform(-0.2, 0.3) * rate, 0.01), axis=0).cumsum(0) / rate
    route += np.multiply(SIZE, 0.5 + rng.normal(0, rng.choice([0.04, 0.25]), 2)) - route[rng.integers(frames)]
    step, loose = [width * rng.uniform(0.9, 2.2), height * rng.normal(0, 0.08)], max(rng.uniform(-0.05, 0.05), 0)
    members = []
    for place in range(rng.choice([1, 1, 1, 2, 3, 4, 6])):
        wander = gaussian_filter1d(rng.normal(size=(frames, 2)), rate, axis=0) * np.sqrt(3.5 * rate) * loose * height
        size = np.array([width, height]) * np.exp(rng.normal(0, 2 * loose))
        members.append(np.hstack([route + np.multiply(step, place) + wander, np.tile(size, (frames, 1))]))
    if rng.random() < 0.1:  # a rider's bicycle
        members.append(members[0] * [1, 1, rng.uniform(1, 2.5), rng.uniform(0.5, 0.75)] + [0, height / 4, 0, 0])
    return members


def _ball(frames: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    """A small object that flies straight or falls, and may bounce off the borders."""
    size, seconds = rng.uniform(8, 30), np.arange(frames)[:, None] / rate
    velocity = size * min(rate, 30) * np.exp(rng.uniform(-2, 0.9)) * rng.normal(0, [0.8, 0.5])
    route = rng.uniform(0, SIZE) + velocity * seconds
    if rng.random() < 0.4:
        period = rng.uniform(0.8, 2.5)
        route[:, 1] = 0.9 * SIZE[1] - rng.uniform(200, 2000) * (seconds[:, 0] / period % 1) * (
            1 - seconds[:, 0] / period % 1
        )
    if rng.random() < 0.7:
        route = SIZE - np.abs(route % np.multiply(SIZE, 2) - SIZE)
    return np.hstack([route, np.full((frames, 2), size)])


def _successor(path: np.ndarray, rate: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Perhaps another object, of another size, that comes in where this one has left."""
    inside = np.flatnonzero((path[:, 0] > 0) & (path[:, 0] < SIZE[0]))
    if not len(inside) or rng.random() < 0.3:
        return []
    back = 2 * inside[-1] + int(rng.uniform(0.3, 2) * rate) - np.arange(len(path))
    other = path[back.clip(0, len(path) - 1)] * [1, 1, *[np.exp(rng.choice([-1, 1]) * rng.uniform(0.05, 0.4))] * 2]
    return [other] if inside[-1] < len(path) - 1 and not 0 < other[0, 0] < SIZE[0] else []
