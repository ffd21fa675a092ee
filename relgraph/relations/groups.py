"""Who walks with whom: live, from the past alone, or with hindsight over a whole file."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from relgraph.data.boxfile import repeated_identity
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.nn import EncoderState
from relgraph.nn.group_model import GroupModel, both_ways
from relgraph.relations.encounters import Columns, Encounters
from relgraph.relations.grouping import Grouping
from relgraph.relations.history import Hindsight, history_features
from relgraph.relations.moments import Moment, average, moment_number, moments_of
from relgraph.relations.stays import Stay, find_stays
from relgraph.tracking.detections import Detections

LOYALTY = 1.0  # live, how far the log-odds of a pair in one group may fall below zero before it parts
TICKS = 100_000  # a second


class EncounterScorer:
    """Runs the group model along a stream of moments, and keeps each encounter's evidence."""

    def __init__(self, model: GroupModel) -> None:
        self.model, self.encounters = model, Encounters(model.channels)
        self.state: EncoderState | None = None
        self.last = -1

    @torch.inference_mode()
    def step(self, moment: Moment) -> Columns:
        """Take in a moment, and return the encounters that were over before it."""
        ended = self.encounters.end(moment.number)
        graph = self.encounters.step(moment)
        people, pairs, pair_features, ids = map(torch.from_numpy, (*graph[:3], moment.ids))
        before = self.state if moment.number == self.last + 1 else None
        self.state, self.last = (
            self.model.encoder.step(people, *both_ways(pairs, pair_features), ids, before),
            moment.number,
        )
        self.encounters.table.evidence[graph.rows] += self.model.evidence(self.state.r, pairs, pair_features).numpy()
        return ended

    @torch.inference_mode()
    def log_odds(self, encounters: Columns, hindsight: Hindsight | None = None) -> np.ndarray:
        """That each encounter is between companions: so far, or with hindsight."""
        evidence = encounters["evidence"] / encounters["count"][:, None].astype(np.float32)
        return self.model.logits(*map(torch.from_numpy, (evidence, history_features(encounters, hindsight)))).numpy()


class LiveGroups:
    """Groups from the frames so far, revised twice a second."""

    def __init__(self, model: GroupModel) -> None:
        self.scorer, self.grouping = EncounterScorer(model), Grouping()
        self.sightings: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self.start: float | None = None
        self.now = 0

    def update(self, ids: np.ndarray, boxes: np.ndarray, seconds: float) -> dict[int, int]:
        """Take in a frame's usable boxes, and return the group of each of its identities that has one."""
        self.start = seconds if self.start is None else self.start
        seconds -= self.start
        if (now := int(moment_number(seconds))) > self.now:
            self.now = now
            self._revise()
        if len(ids):
            self.sightings.append((ids, boxes, np.full(len(ids), seconds)))
        groups = self.grouping.groups
        return {person: groups[person] for person in ids.tolist() if person in groups}

    def _revise(self) -> None:
        if self.sightings:
            self.scorer.step(average(*map(np.concatenate, zip(*self.sightings, strict=True))))
            self.sightings.clear()
        self.scorer.encounters.end(self.now)
        encounters, groups = self.scorer.encounters.table.columns(), self.grouping.groups
        pairs = [(one, other) for one, other in encounters["ids"].tolist()]
        together = np.array([one in groups and groups[one] == groups.get(other) for one, other in pairs], bool)
        log_odds = self.scorer.log_odds(encounters) + LOYALTY * together
        self.grouping.update(dict(zip(pairs, expit(log_odds).tolist(), strict=True)))


def find_groups(tracks: BoxTable, frame_rate: float, model: GroupModel | None = None) -> pd.DataFrame:
    """Who walks with whom, and from when to when. Each encounter is scored whole, which beats scoring it live.

    Returns:
        A row for each stay of a person in a group: ``group``, ``id``, ``first_frame`` and ``last_frame``.
    """
    if not 0 < frame_rate < math.inf:
        raise InputError(f"the frame rate must be a positive number; got {frame_rate}")
    if repeat := repeated_identity(tracks):
        raise InputError(f"id {tracks.ids[repeat[0]]} occurs twice in frame {tracks.frames[repeat[0]]}")
    tracks = tracks[Detections.unlabelled(tracks.boxes).usable()]
    scorer, moments = EncounterScorer(model or GroupModel.load()), list(moments_of(tracks, frame_rate))
    encounters = concatenate([*map(scorer.step, moments), scorer.encounters.end(math.inf)])
    probabilities = expit(scorer.log_odds(encounters, Hindsight.of(encounters, moments)))
    return _in_frames(find_stays(encounters, probabilities), tracks, frame_rate)


def find_sequence_groups(tracks: BoxTable, sequence: Sequence) -> pd.DataFrame:
    """:func:`find_groups` at a sequence's own times. Uneven frames are numbered by a fast clock meanwhile."""
    if sequence.times is None:
        return find_groups(tracks, sequence.frame_rate)
    ticks = np.rint(sequence.seconds(tracks.frames) * TICKS).astype(np.int64)
    groups, frames = find_groups(replace(tracks, frames=ticks), TICKS), dict(zip(ticks, tracks.frames, strict=True))
    return groups.assign(first_frame=groups["first_frame"].map(frames), last_frame=groups["last_frame"].map(frames))


def concatenate(parts: list[Columns]) -> Columns:
    """The rows of all parts."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _in_frames(stays: Iterable[Stay], tracks: BoxTable, frame_rate: float) -> pd.DataFrame:
    """Each stay from the first to the last frame in it in which the person has a box."""
    tracks = tracks[np.lexsort((tracks.frames, tracks.ids))]
    numbers = moment_number((tracks.frames - min(tracks.frames, default=0)) / frame_rate)
    rows = []
    for group, person, first, stop in stays:
        own = slice(*tracks.ids.searchsorted((person, person + 1)))
        frames = tracks.frames[own][slice(*numbers[own].searchsorted((first, stop)))]
        if len(frames):
            rows.append((group, person, frames[0], frames[-1]))
    return pd.DataFrame(
        np.array(sorted(rows), np.int64).reshape(-1, 4), columns=["group", "id", "first_frame", "last_frame"]
    )
