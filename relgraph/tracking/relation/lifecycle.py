"""How tracks age, take their detections, start, end and get reported."""

import math
from typing import Any

import numpy as np

from relgraph.compiled import compiled, compiled_part
from relgraph.motion.kalman import POSITION
from relgraph.tracking.relation import motion

PATIENCE_PER_CREDIT = 5  # seconds of waiting that a second of being seen and believed earns


@compiled
def predict(tracks: np.ndarray, scenes: np.ndarray, patience: float) -> None:
    """Move tracks on to this frame, and mark those that have been waited for long enough."""
    for index, scene in enumerate(scenes):
        for track in tracks[scene.tracks[0] : scene.tracks[1]]:
            track.scene = index
            track.age += scene.seconds
            track.credit += min(scene.seconds, 1.0) * track.belief * (track.streak > 0)
            missed = track.gap - 1.5 * min(scene.seconds, max(scene.interval, 1.0))
            track.alive = missed <= min(PATIENCE_PER_CREDIT * track.credit, patience)
            motion.predict(track, scene.seconds)


@compiled
def update(
    tracks: np.ndarray, scenes: np.ndarray, detections: np.ndarray, matches: np.ndarray, new_track: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Correct the living tracks by their matches, and start a track on each detection that is left.

    Returns the new table, and for each of its rows the earlier row and the detection, or -1. The scenes get their
    rows in it.
    """
    most = len(tracks) + len(detections)
    table, origins, found = np.empty(most, tracks.dtype), np.empty(most, np.int64), np.empty(most, np.int64)
    taken, count = np.zeros(len(detections), np.bool_), 0
    for index, scene in enumerate(scenes):
        first = count
        _take_stock(scene, tracks, matches)
        for row in range(scene.tracks[0], scene.tracks[1]):
            if tracks[row].alive:
                table[count], origins[count], found[count] = tracks[row], row, matches[row]
                if matches[row] >= 0:
                    taken[matches[row]] = True
                    _see(table[count], detections[matches[row]], scene.seconds)
                else:
                    _miss(table[count], scene)
                count += 1
        for row in range(scene.detections[0], scene.detections[1]):
            if detections[row].may_start and not taken[row]:
                table[count], origins[count], found[count] = new_track[0], -1, row
                _start(table[count], detections[row], index)
                count += 1
        scene.tracks[0], scene.tracks[1] = first, count
    return table[:count], origins[:count], found[:count]


@compiled
def conclude(tracks: np.ndarray, points: np.ndarray, logits: np.ndarray, thresholds: tuple[float, float]) -> None:
    """Note where the network puts each track and how far it believes it, and show those likely to be right.

    The more objects a detector misses, the less a wrong box costs beside a right one, so the odds that a box needs
    are a threshold times the detector's recall: the first for a track that has an identity, the second for a new one.
    """
    for row, track in enumerate(tracks):
        odds, recall = math.exp(min(logits[row, 0], 30.0)), 1 / (1 + math.exp(-logits[row, 1]))
        track.belief, track.shown = odds / (1 + odds), odds > recall * thresholds[0 if track.id else 1]
        for axis in range(4):
            track.point[axis] = points[row, axis]


@compiled_part
def _take_stock(scene: Any, tracks: np.ndarray, matches: np.ndarray) -> None:
    """Count how a stream's tracks fare in this frame."""
    settled = lost = matched = young = young_lost = 0
    for row in range(scene.tracks[0], scene.tracks[1]):
        track, missed = tracks[row], matches[row] < 0
        matched += not missed
        if track.streak and track.id:
            settled, lost = settled + 1, lost + missed
        if track.streak and track.hits == 1 and scene.steps > 2:  # at first, everything is new
            young, young_lost = young + 1, young_lost + missed
    if young:  # running counts over the last twenty or so
        kept, share = math.exp(young * math.log(0.95)), young_lost / young
        scene.newborn[0] = kept * scene.newborn[0] + 20 * (1 - kept) * (1 - share)
        scene.newborn[1] = kept * scene.newborn[1] + 20 * (1 - kept) * share
    found = scene.detections[1] - scene.detections[0]
    scene.upheaval[0], scene.upheaval[1] = lost / (settled + 1), (found - matched) / (found + 1) * (scene.steps > 1)
    scene.birth_share += (found > 0) * min(scene.seconds, 0.2) * (scene.upheaval[1] - scene.birth_share)


@compiled_part
def _vote(track: Any, label: int) -> None:
    """A track has the class that most of its detections had."""
    if label == track.label:
        track.votes, track.contradicted = track.votes + 1, 0
        return
    track.rival_votes = 1 + track.rival_votes * (label == track.rival)
    track.rival, track.contradicted = label, track.contradicted + 1
    if track.rival_votes > track.votes:
        track.label, track.rival, track.contradicted = label, track.label, 0
        track.votes, track.rival_votes = track.rival_votes, track.votes


@compiled_part
def _see(track: Any, detection: Any, seconds: float) -> None:
    track.gap, track.row, track.lost_with = 0, detection.row, 0
    _vote(track, detection.label)
    track.hits += 1
    track.streak += 1
    rate, unit = max(1 / track.hits, min(seconds, 1.0)), motion.units(track)
    for axis in range(4):
        track.innovation[axis] = (detection.point[axis] - track.filters[POSITION, motion.AGILE, axis]) / unit[axis]
        track.jitter[axis] += rate * (min(abs(track.innovation[axis]), 0.5) - track.jitter[axis])
    for axis in range(2):
        away = abs(detection.point[axis] - track.filters[POSITION, motion.SLOW, axis]) / unit[axis]
        track.strain[axis] += max(1 / track.hits, min(seconds / 2, 0.5)) * (min(away, 1.0) - track.strain[axis])
    _note_score(track, detection, rate)
    track.mean_seen += min(2 * seconds, 1.0) * (1 - track.mean_seen)
    motion.correct(track, detection.point)


@compiled_part
def _miss(track: Any, scene: Any) -> None:
    if track.streak:
        track.streak, track.lost_with = 0, scene.upheaval[0]
    for axis in range(4):
        track.innovation[axis] = 0
    track.mean_seen += min(2 * scene.seconds, 1.0) * (-1 - track.mean_seen)


@compiled_part
def _start(track: Any, detection: Any, scene: int) -> None:
    track.scene, track.label, track.row = scene, detection.label, detection.row
    _note_score(track, detection, 1.0)
    motion.start(track, detection.point)


@compiled_part
def _note_score(track: Any, detection: Any, rate: float) -> None:
    for part in range(len(track.score)):
        track.score[part] = detection.score[part]
    for part in range(len(track.score_context)):
        track.score_context[part] = detection.score_context[part]
    for part in range(len(track.mean_score)):
        track.mean_score[part] += rate * (detection.score[part] - track.mean_score[part])
