"""Training the group model on clips: stretches of real walks, each through another camera and another tracker."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, pad

from relgraph.data.table import BoxTable
from relgraph.nn.group_model import GroupModel, both_ways
from relgraph.relations.encounters import Encounters, history_features
from relgraph.relations.groups import concatenate, hindsight
from relgraph.relations.moments import moments_of
from relgraph.training.camera_simulation import FRAGMENTS, Camera, Walks, degrade, move_camera
from relgraph.training.loop import Objective

CLIP_SIZE = 16_000  # points on paths
BLIND = 0.6  # the share of clips seen without embeddings, which would otherwise learn the scenes by heart
FRAME_RATES = (2, 4, 5, 7, 10, 10, 12, 15)  # faster ones only average more of the jitter away


class Clip(NamedTuple):
    """All moments of a clip as one graph. Its pairs are sorted by encounter, then by time."""

    person_features: Tensor
    ids: Tensor
    moments: Tensor
    pairs: Tensor
    pair_features: Tensor
    encounter: Tensor
    elapsed: Tensor  # of each pair: its encounter's moments so far
    live_history: Tensor
    history: Tensor  # of each encounter, with hindsight
    companions: Tensor


class GroupObjective(Objective):
    """Asks of every encounter whether it is between companions: at each of its moments, and with hindsight."""

    def __init__(self, model: GroupModel, clips: Sequence[Clip], learning_rate: float = 0.01) -> None:
        super().__init__()
        self.model, self.clips, self.learning_rate = model, clips, learning_rate

    def batch(self, rng: np.random.Generator) -> Clip:
        return self.clips[int(rng.integers(len(self.clips)))]

    def forward(self, batch: Clip) -> dict[str, Tensor]:
        live, final = encounter_logits(self.model, batch)
        lengths = batch.encounter.bincount()[batch.encounter]
        losses = {
            "hindsight": binary_cross_entropy_with_logits(final, batch.companions, reduction="sum"),
            "live": binary_cross_entropy_with_logits(
                live, batch.companions[batch.encounter], 1 / lengths, reduction="sum"
            ),
        }
        return {name: loss / 100 for name, loss in losses.items()}

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self.model.parameters(), self.learning_rate, weight_decay=0.4, fused=True)]


def encounter_logits(model: GroupModel, clip: Clip) -> tuple[Tensor, Tensor]:
    """The log-odds that a live scorer would give each pair, and that hindsight gives each encounter."""
    if model.training and torch.rand(()) < BLIND:
        r = clip.person_features.new_zeros(len(clip.ids), model.channels)
    else:
        r = model.encoder(clip.person_features, *both_ways(clip.pairs, clip.pair_features), clip.ids, clip.moments)
        r = dropout(r, 0.3, model.training)
    totals = pad(model.evidence(r, clip.pairs, clip.pair_features).double().cumsum(0), (0, 0, 1, 0))
    before = torch.arange(1, len(totals), device=r.device) - clip.elapsed
    means = (totals[1:] - totals.index_select(0, before)).float() / clip.elapsed.unsqueeze(1)
    final = clip.encounter.bincount().cumsum(0) - 1
    return model.logits(means, clip.live_history), model.logits(means[final], clip.history)


def companion_pairs(groups: Sequence[Sequence[int]]) -> set[tuple[int, int]]:
    """Every two people who share a group, the lower id first."""
    return {pair for group in groups for pair in combinations(sorted(set(group)), 2)}


def record(tracks: BoxTable, frame_rate: float, groups: Sequence[Sequence[int]]) -> Clip:
    """The clip of tracks whose ids are those of :func:`degrade`."""
    encounters, moments = Encounters(), list(moments_of(tracks, frame_rate))
    ended, people, pairs, nodes = [], [], [], 0
    for moment in moments:
        ended.append(encounters.end(moment.number))
        graph = encounters.step(moment)
        people.append(
            {"features": graph.person_features, "ids": moment.ids, "moment": np.full(len(moment.ids), moment.number)}
        )
        so_far = {name: column[graph.rows] for name, column in encounters.table.columns().items()}
        pairs.append(so_far | {"rows": graph.pairs.T + nodes, "features": graph.pair_features})
        nodes += len(moment.ids)

    def by_encounter(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        columns = concatenate(parts)
        order = columns["number"].argsort(kind="stable")
        return {name: column[order] for name, column in columns.items()}

    live, whole, truth = by_encounter(pairs), by_encounter([*ended, encounters.end(math.inf)]), companion_pairs(groups)
    companions = np.array([tuple(pair) in truth for pair in (whole["ids"] // FRAGMENTS).tolist()], np.float32)
    of_pairs = live["rows"].T.copy(), live["features"], live["number"], live["count"], history_features(live)
    arrays = *concatenate(people).values(), *of_pairs, history_features(whole, *hindsight(whole, moments)), companions
    return Clip(*map(torch.from_numpy, arrays))


def draw_clip(scene: Walks, rng: np.random.Generator) -> Clip:
    """A random stretch of the scene, seen in a random way, with at least one encounter."""
    while True:
        walks = _excerpt(scene, rng)
        distance, tilt = rng.uniform(12, 32), np.radians(rng.triangular(3, 14, 55))
        camera = Camera(max(distance * np.sin(tilt), 1.5), distance * np.cos(tilt), distance * rng.uniform(35, 85))
        frame_rate = rng.choice(FRAME_RATES)
        statures = 1.7 + rng.uniform(0, 0.13) * rng.normal(size=len(walks.paths))
        tracks = walks.project(camera, frame_rate, rng.uniform(0, 2 * np.pi), statures)
        if len(tracks) < 10 * frame_rate:
            continue
        if rng.random() < 0.2:
            tracks = move_camera(tracks, frame_rate, rng)
        clip = record(degrade(tracks, frame_rate, max(rng.uniform(-0.9, 1), 0), rng), frame_rate, walks.groups)
        if len(clip.companions):
            return clip


def _excerpt(scene: Walks, rng: np.random.Generator) -> Walks:
    """Some of the parties for some of the time: mirrored or not, faster or slower, closer or wider."""
    leader = {person: person for person in scene.paths} | {
        member: group[0] for group in scene.groups for member in group
    }
    share = min(rng.uniform(0.2, 1.3), 1)
    invited = {person for person in scene.paths if rng.random() < share}
    paths = {person: path for person, path in scene.paths.items() if leader[person] in invited} or dict(scene.paths)
    for group in scene.groups:
        if rng.random() < 0.06 and (member := rng.choice(group)) in paths:
            paths[member] = _part_ways(paths[member], rng)

    times = np.sort(np.concatenate([path[:, 0] for path in paths.values()]))
    rows = min(CLIP_SIZE, len(times) - 1)
    start, stop = times[rng.integers(len(times) - rows) + np.array([0, rows])]
    period = 25 * np.exp(rng.uniform(0.7, 4))  # later parties are folded back in time, which fills an empty scene
    places = rng.normal(0, 1.5, (int((stop - start) / period) + 1, 2))
    size = rng.uniform(0.85, 1.18)
    scale = [size * np.exp(rng.uniform(-0.25, 0.25)), size * rng.choice([-1, 1]), size]
    excerpt: dict[int, np.ndarray] = {}
    folds: dict[int, int] = {}
    for person, path in paths.items():
        if len(path := path[(path[:, 0] >= start) & (path[:, 0] <= stop)]):
            fold = folds.setdefault(leader[person], int((path[0, 0] - start) / period))
            excerpt[person] = (path - [start + fold * period, *places[fold]]) * scale
    return Walks(excerpt, scene.groups)


def _part_ways(path: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Let someone leave their group, or join it late, since the real groups stay together from start to end."""
    seconds = np.abs(path[:, 0] - path[rng.choice([0, -1]), 0])
    away, angle = np.maximum(seconds - rng.uniform(8, 14), 0), rng.uniform(0, 2 * np.pi)
    return path + np.outer(away, [0, np.cos(angle), np.sin(angle)]) * rng.uniform(0.5, 1)
