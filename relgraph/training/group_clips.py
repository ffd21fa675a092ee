"""Clips for the group model: a scene's features and true companions, worked out ahead of training."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relgraph.data.table import BoxTable
from relgraph.relations.encounters import Columns, Encounters
from relgraph.relations.groups import concatenate
from relgraph.relations.history import Hindsight, history_features
from relgraph.relations.moments import moments_of
from relgraph.training.camera_simulation import FRAGMENTS


class Clip(NamedTuple):
    """All moments of a clip as one graph. Its pairs are sorted by encounter, then by time."""

    person_features: Tensor
    ids: Tensor  # counted from 0
    moments: Tensor
    pairs: Tensor
    pair_features: Tensor
    encounter: Tensor
    elapsed: Tensor  # of each pair: its encounter's moments so far
    live_history: Tensor
    history: Tensor  # of each encounter, with hindsight
    companions: Tensor  # how many each of its two people has, if they are each other's; else 0
    weight: Tensor  # of each encounter between companions, against one between strangers


def companion_pairs(groups: Iterable[Iterable[int]]) -> set[tuple[int, int]]:
    """Every two people who share a group, the lower id first."""
    return {pair for group in groups for pair in combinations(sorted(set(group)), 2)}


def record(tracks: BoxTable, frame_rate: float, groups: Sequence[Sequence[int]], weight: float = 1) -> Clip:
    """The clip of tracks whose ids are those of :func:`~relgraph.training.camera_simulation.degrade`."""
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

    live, whole = _by_encounter(pairs), _by_encounter([*ended, encounters.end(math.inf)])
    everyone = concatenate(people)
    truth = {pair: len(set(group)) - 1 for group in groups for pair in companion_pairs([group])}
    companions = np.array([truth.get(tuple(pair), 0) for pair in (whole["ids"] // FRAGMENTS).tolist()], np.float32)
    of_people = everyone["features"], np.unique(everyone["ids"], return_inverse=True)[1], everyone["moment"]
    of_pairs = live["rows"].T.copy(), live["features"], live["number"], live["count"], history_features(live)
    of_encounters = history_features(whole, Hindsight.of(whole, moments)), companions, np.full_like(companions, weight)
    return Clip(*map(torch.from_numpy, (*of_people, *of_pairs, *of_encounters)))


def join(clips: Iterable[Clip]) -> Clip:
    """Several clips as one, in which they share no person and no encounter."""
    shifted, nodes, encounters = [], 0, 0
    for clip in clips:
        shifted.append(
            clip._replace(ids=clip.ids + nodes, pairs=clip.pairs + nodes, encounter=clip.encounter + encounters)
        )
        nodes, encounters = nodes + len(clip.ids), encounters + len(clip.companions)
    columns = zip(Clip._fields, zip(*shifted, strict=True), strict=True)
    return Clip(*(torch.cat(parts, dim=int(name == "pairs")) for name, parts in columns))


def _by_encounter(parts: list[Columns]) -> Columns:
    columns = concatenate(parts)
    order = columns["number"].argsort(kind="stable")
    return {name: column[order] for name, column in columns.items()}
