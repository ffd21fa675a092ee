"""Scenes whose groups are known, and the many ways of seeing each again that training needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from relgraph.data.group_labels import read_groups
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.tracking.detections import Detections
from relgraph.training.camera_simulation import Camera, Walks, degrade, move_camera
from relgraph.training.social_simulation import simulate_parties

CLIP_SIZE = 700  # seconds, summed over people
CLIP_SECONDS = 60
FRAME_RATES = (2, 3, 4, 5, 7, 10, 10, 12)  # faster ones only average more of the jitter away


@dataclass(frozen=True)
class Scene:
    """Tracks, and the identities of each group."""

    tracks: BoxTable
    frame_rate: float
    groups: list[list[int]]

    @classmethod
    def read(cls, sequence: Sequence) -> Self:
        """A sequence's ground truth with its ``groups.txt``."""
        tracks = sequence.scored_truth()
        tracks = tracks[Detections.unlabelled(tracks.boxes).usable()]
        if not len(tracks):
            raise InputError(f"{sequence.name} has nobody in its ground truth")
        return cls(tracks, sequence.frame_rate, read_groups(sequence))

    def walks(self, camera: Camera) -> Walks:
        """Its paths on the ground, if this is the camera that filmed it."""
        return Walks.of(self.tracks, self.frame_rate, self.groups, camera)


Source = Callable[[np.random.Generator], Scene]


def labelled_source(sequence: Sequence, camera: Camera | None = None) -> Source:
    """Stretches of a sequence. If its camera is known, they are filmed again through others."""
    scene = Scene.read(sequence)
    if camera is None:
        return partial(vary, scene)
    walks = scene.walks(camera)
    return lambda rng: film(excerpt(walks, rng), rng)


def simulated_source(rng: np.random.Generator) -> Scene:
    """New simulated parties each time."""
    return film(simulate_parties(rng), rng)


def film(walks: Walks, rng: np.random.Generator) -> Scene:
    """Walks through a random camera, mounted or held at eye level, and a random tracker."""
    if hand_held := rng.random() < 0.2:
        camera = Camera(rng.uniform(1.4, 1.9), rng.uniform(6, 14), rng.uniform(1300, 2200))
    else:
        distance, tilt = rng.uniform(12, 32), np.radians(rng.triangular(3, 14, 62))
        camera = Camera(max(distance * np.sin(tilt), 1.5), distance * np.cos(tilt), distance * rng.uniform(35, 110))
    frame_rate = float(rng.choice(FRAME_RATES))
    statures = 1.7 + rng.uniform(0.07 * hand_held, 0.13) * rng.normal(size=len(walks.paths))
    tracks = walks.project(camera, frame_rate, rng.uniform(0, 2 * np.pi), statures)
    if len(tracks) and rng.random() < (0.6 if hand_held else 0.15):
        tracks = move_camera(tracks, frame_rate, rng)
    level = max(rng.uniform(-0.9, 1), 0.3 * hand_held)
    return Scene(degrade(tracks, frame_rate, level, rng), frame_rate, walks.groups)


def vary(scene: Scene, rng: np.random.Generator) -> Scene:
    """A stretch of real boxes: without some parties, mirrored or not, wider or narrower, faster or slower."""
    tracks, frame_rate = scene.tracks, scene.frame_rate * np.exp(rng.uniform(-0.25, 0.25))
    length = rng.uniform(0.1, 1) * CLIP_SECONDS * frame_rate
    first, last = tracks.frames.min(), tracks.frames.max()
    start = rng.uniform(first, max(last - length, first))
    invited = _invite(np.unique(tracks.ids).tolist(), scene.groups, rng.uniform(0.7, 1.3), rng)
    tracks = tracks[np.isin(tracks.ids, invited) & (tracks.frames >= start) & (tracks.frames <= start + length)]
    stretch = rng.choice([-1, 1]) * np.exp(rng.uniform(-0.12, 0.12))
    boxes = np.sort((tracks.boxes * [stretch, 1, stretch, 1]).reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    tracks = replace(tracks, boxes=boxes, frames=tracks.frames * rng.choice([-1, 1], p=[0.3, 0.7]))
    tracks = tracks[np.lexsort((tracks.frames, tracks.ids))]
    return Scene(degrade(tracks, frame_rate, max(rng.uniform(-0.6, 0.5), 0), rng), frame_rate, scene.groups)


def excerpt(walks: Walks, rng: np.random.Generator) -> Walks:
    """Some of the parties for some of the time: mirrored or not, faster or slower, closer or wider."""
    invited = _invite(list(walks.paths), walks.groups, np.exp(rng.uniform(-2.2, 0.4)), rng)
    paths = {person: walks.paths[person] for person in invited}
    for group in walks.groups:
        if rng.random() < 0.03 and (member := rng.choice(group)) in paths:
            paths[member] = _part_ways(paths[member], rng)

    times = np.sort(np.concatenate([path[:, 0] for path in paths.values()]))
    seconds = sum(np.ptp(path[:, 0]) for path in paths.values())
    rows = int((len(times) - 1) * CLIP_SIZE / max(seconds, CLIP_SIZE))
    start, stop = times[rng.integers(len(times) - rows) + np.array([0, rows])]
    period = rng.uniform(0.7, 2) * CLIP_SECONDS  # later parties are folded back in time, which fills an empty scene
    places = rng.normal(0, 1.5, (int((stop - start) / period) + 1, 2))
    size = rng.uniform(0.9, 1.12)
    scale = [size * np.exp(rng.uniform(-0.25, 0.25)), size * rng.choice([-1, 1]), size]
    leader = _leaders(walks.groups)
    kept: dict[int, np.ndarray] = {}
    folds: dict[int, int] = {}
    for person, path in paths.items():
        if len(path := path[(path[:, 0] >= start) & (path[:, 0] <= stop)]):
            fold = folds.setdefault(leader.get(person, person), int((path[0, 0] - start) / period))
            kept[person] = (path - [start + fold * period, *places[fold]]) * scale
    return Walks(kept, walks.groups)


def _leaders(groups: list[list[int]]) -> dict[int, int]:
    return {member: group[0] for group in groups for member in group}


def _invite(people: list[int], groups: list[list[int]], share: float, rng: np.random.Generator) -> list[int]:
    """About this share of the parties, each whole, or everyone if that would be nobody."""
    leader, invited = _leaders(groups), {person for person in people if rng.random() < share}
    return [person for person in people if leader.get(person, person) in invited] or people


def _part_ways(path: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Let someone leave their group, or join it late, since the real groups stay together from start to end."""
    seconds = np.abs(path[:, 0] - path[rng.choice([0, -1]), 0])
    away, angle = np.maximum(seconds - rng.uniform(8, 14), 0), rng.uniform(0, 2 * np.pi)
    return path + np.outer(away, [0, np.cos(angle), np.sin(angle)]) * rng.uniform(0.5, 1)
