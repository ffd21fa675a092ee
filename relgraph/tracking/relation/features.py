"""The node, edge and pair features that :mod:`relgraph.nn.features` names. None depends on the image's resolution."""

import math
from typing import Any

import numpy as np

from relgraph.compiled import compiled, compiled_part
from relgraph.motion.kalman import POSITION, VELOCITY
from relgraph.tracking.relation.geometry import area, corners, intersection, iou
from relgraph.tracking.relation.history import LEVEL, PROBABILITY, USUAL_HEIGHT
from relgraph.tracking.relation.motion import AGILE, SLOW, STEADY, units
from relgraph.tracking.relation.scene import OWN, WEIGHT, stature, unrest


@compiled
def describe_nodes(
    nodes: np.ndarray,
    tracks: np.ndarray,
    scenes: np.ndarray,
    anchors: np.ndarray,
    hypotheses: np.ndarray,
    with_scene: bool,
) -> None:
    """How each track moves, how well it has been seen, and where in the image it is."""
    for row, node in enumerate(nodes):
        track = tracks[row]
        scene, unit, box = scenes[track.scene], units(track), corners(anchors[row])
        for axis in range(4):
            node.innovation[axis] = _squash(10 * track.innovation[axis])
            node.jitter[axis] = _squash(30 * track.jitter[axis])
            for kind in range(3):
                node.hypotheses[4 * kind + axis] = _squash(10.0 * hypotheses[row, kind, axis])
                node.velocities[4 * kind + axis] = _squash(track.filters[VELOCITY, kind, axis] / unit[axis])
        for axis in range(2):
            for source in range(2):
                node.drifts[2 * source + axis] = _squash(10.0 * hypotheses[row, 3 + source, axis])
            if scene.size[0]:
                node.size_known = 1
                node.borders[axis] = 1 - _clip(box[axis] / unit[axis], -2.0, 1.0)
                node.borders[2 + axis] = 1 - _clip((scene.size[axis] - box[2 + axis]) / unit[axis], -2.0, 1.0)
        node.seen, node.returned = track.gap == 0, track.streak == 1
        node.gap, node.age = min(_duration(track.gap), 3.0), _duration(min(track.age, 3.0))
        node.novelty, node.stream_novelty = 1 / math.sqrt(track.hits), 1 / scene.steps
        node.interval = _clip(math.log(30 * scene.seconds), -1.0, 3.5) if scene.steps > 1 else 0
        node.height = _clip(math.log(unit[1] * scene.scale / USUAL_HEIGHT), -3.0, 3.0)
        node.aspect = _clip(math.log(2.5 * unit[0] / unit[1]), -3.0, 3.0)
        for part in range(len(node.score)):
            node.score[part] = track.score[part]
        for part in range(len(node.mean_score)):
            node.mean_score[part] = track.mean_score[part]
        for part in range(len(node.score_context)):
            node.score_context[part] = track.score_context[part]
        node.mean_seen, node.class_doubt = track.mean_seen, 2 * (1 - track.votes / track.hits)
        node.turnover[0] = 2 * (scene.newborn[0] - scene.newborn[1]) / (scene.newborn[0] + scene.newborn[1] + 1)
        node.turnover[1] = _squash(20 * scene.birth_share)
        node.lifetime[0], node.lifetime[1] = math.log1p(min(track.age, 8.0)), math.log1p(min(track.credit, 8.0))
        node.named, node.strain[0], node.strain[1] = (
            track.id > 0,
            _squash(20 * track.strain[0]),
            _squash(40 * track.strain[1]),
        )
        if with_scene:
            for axis in range(2):
                swerve, node.unrest[2 + axis] = unrest(scene, axis)
                node.unrest[axis] = _squash(15 * swerve) - 1
            node.unrest[4] = _squash(scene.swerves[OWN, WEIGHT]) / 2
            excess, usual = stature(track, scene)
            node.stature[0], node.stature[1], node.stature[2] = _squash(3 * excess), _squash(excess / usual), 4 * usual
            node.upheaval[0], node.upheaval[1] = 3 * scene.upheaval[0], 3 * scene.upheaval[1]
            node.lost_with, node.jolt = 3 * track.lost_with, scene.jolt


@compiled
def describe_overlaps(nodes: np.ndarray, edges: np.ndarray, edge_index: np.ndarray, tracks: np.ndarray) -> None:
    """What the one neighbour who lies on a track says of it, which attention over all of them would dilute."""
    for index, edge in enumerate(edges):
        node = nodes[edge_index[1, index]]
        if edge.overlap and tracks[edge_index[0, index]].streak:
            node.duplicate[0] = max(node.duplicate[0], edge.overlap**2 / 2 * (edge.seniority[0] > 0))
            node.duplicate[1] = max(node.duplicate[1], edge.overlap**2 / 2)
            node.hidden_behind = max(node.hidden_behind, edge.covers * (edge.in_front > 0))


@compiled
def describe_doubts(
    nodes: np.ndarray,
    pair_index: np.ndarray,
    log_odds: np.ndarray,
    partners: np.ndarray,
    origins: np.ndarray,
    matches: np.ndarray,
) -> None:
    """How narrowly the matching went as it did. The arguments are as :func:`lifecycle.update` takes and gives them."""
    detections = 0
    for detection in matches:
        detections = max(detections, detection + 1)
    # The last entries, which -1 picks, are those of no track and of no detection.
    taken, refused = np.zeros(len(partners) + 1), np.full((2, max(len(partners), detections) + 1), -30.0)
    for pair, value in enumerate(log_odds):
        track, detection = pair_index[0, pair], pair_index[1, pair]
        if partners[track] == detection:
            taken[track] = value
        else:
            refused[0, track] = max(refused[0, track], value)
            if detection < detections:
                refused[1, detection] = max(refused[1, detection], value)
    for row, node in enumerate(nodes):
        track, detection = origins[row], matches[row]
        node.doubt[0] = _nearness(-taken[track]) if min(track, detection) >= 0 else 0
        node.doubt[1] = _nearness(refused[0, track] - taken[track])
        node.doubt[2] = _nearness(refused[1, detection] - taken[track])


@compiled
def describe_edges(
    edges: np.ndarray, edge_index: np.ndarray, distances: np.ndarray, tracks: np.ndarray, anchors: np.ndarray
) -> None:
    """Where each sender stands from its receiver's point of view, how it covers it, and how they move apart."""
    boxes = []  # with a comprehension here, Numba takes the writes to an edge's wider features for dead code
    for anchor in anchors:
        boxes.append(corners(anchor))
    for index, edge in enumerate(edges):
        sender, receiver = edge_index[0, index], edge_index[1, index]
        theirs, own = boxes[sender], boxes[receiver]
        unit, shared = (own[2] - own[0], own[3] - own[1], 1.0, 1.0), intersection(theirs, own)
        for axis in range(4):
            edge.offset[axis] = _squash((anchors[sender, axis] - anchors[receiver, axis]) / unit[axis])
        for axis in range(2):
            apart = tracks[sender].filters[VELOCITY, STEADY, axis] - tracks[receiver].filters[VELOCITY, STEADY, axis]
            edge.relative_velocity[axis] = _squash(apart / unit[axis])
        edge.in_front = _squash(10 * (theirs[3] - own[3]) / unit[1])
        edge.distance = _squash(distances[index] / 10)
        edge.seniority[0] = 1 if _standing(tracks, sender) > _standing(tracks, receiver) else -1
        edge.seniority[1] = math.log(tracks[sender].hits / tracks[receiver].hits) / 3
        edge.other_class = tracks[sender].label != tracks[receiver].label
        their_pace, pace = tracks[sender].filters[VELOCITY, SLOW], tracks[receiver].filters[VELOCITY, SLOW]
        edge.pace_apart = _squash(10 * (abs(their_pace[0] - pace[0]) + abs(their_pace[1] - pace[1])) / unit[1])
        edge.succession[0] = _began_after(tracks[sender], tracks[receiver].lost_for)
        edge.succession[1] = _began_after(tracks[receiver], tracks[sender].lost_for)
        if shared:
            edge.covers, edge.covered = _squash(3 * shared / area(own)), _squash(3 * shared / area(theirs))
            edge.overlap = _squash(3 * iou(theirs, own))


@compiled
def describe_pairs(
    pairs: np.ndarray,
    pair_index: np.ndarray,
    tracks: np.ndarray,
    anchors: np.ndarray,
    detections: np.ndarray,
    scenes: np.ndarray,
) -> np.ndarray:
    """How each candidate detection fits its track. Returns the detections in their tracks' local coordinates."""
    offsets, place = np.empty((len(pairs), 4), np.float32), 0
    for index, pair in enumerate(pairs):
        track, detection = tracks[pair_index[0, index]], detections[pair_index[1, index]]
        unit, box = units(track), corners(detection.point)
        for axis in range(4):
            offsets[index, axis] = (detection.point[axis] - track.filters[POSITION, AGILE, axis]) / unit[axis]
            pair.step[axis] = _squash(10 * abs(detection.point[axis] - track.last[axis]) / unit[axis])
        filtered = track.filters[POSITION]
        guesses = anchors[pair_index[0, index]], track.last[:], filtered[SLOW], filtered[STEADY]
        for part, guess in enumerate(guesses):
            pair.overlaps[part] = 2 * iou(corners(guess), box)
        for part in range(len(pair.score)):
            pair.score[part] = detection.score[part]
            pair.score_change[part] = _squash(5 * abs(detection.score[part] - track.score[part]))
        for part in range(len(pair.score_deviation)):
            pair.score_deviation[part] = detection.score[part] - track.mean_score[part]
        scene = scenes[track.scene]
        place = place + 1 if index and pair_index[0, index - 1] == pair_index[0, index] else 0
        pair.gap, pair.interval, pair.place = _duration(track.gap), _duration(scene.seconds), math.log(1 + place)
        pair.probability, pair.jolt = detection.score_context[PROBABILITY], scene.jolt
        pair.track_hits = _duration(min(track.hits * scene.seconds, 8.0))
        if detection.label != track.label:
            pair.other_class[0], pair.other_class[1] = 1, math.log(1 + track.contradicted)
    return offsets


@compiled
def describe_incumbents(pairs: np.ndarray, pair_index: np.ndarray, tracks: np.ndarray, detections: int) -> None:
    """Compare each lost track with the one that now follows its candidate detection, and may be the same object."""
    holders = np.full(detections, -1)  # of each detection, the pair
    for index, pair in enumerate(pairs):
        holder = holders[pair_index[1, index]]
        if tracks[pair_index[0, index]].streak and pair.overlaps[0] > (
            0.4 if holder < 0 else pairs[holder].overlaps[0]
        ):
            holders[pair_index[1, index]] = index
    for index, pair in enumerate(pairs):
        track, holder = tracks[pair_index[0, index]], holders[pair_index[1, index]]
        if holder >= 0 and not track.streak:
            pair.incumbent[0] = pairs[holder].overlaps[0]
            _compare(pair, track, tracks[pair_index[0, holder]])


@compiled_part
def _compare(pair: Any, track: Any, other: Any) -> None:
    pair.incumbent[1], pair.incumbent[2], pair.incumbent[3] = (
        2 / math.sqrt(other.hits),
        other.id > 0,
        _began_after(other, track.gap),
    )
    unit, theirs, own = units(other), other.filters[:, STEADY], track.filters[:, SLOW]
    for axis in range(2):
        pace, heading = theirs[VELOCITY, axis], (theirs[POSITION, axis] - track.last[axis]) / track.gap
        pair.incumbent_apart[axis] = _squash(5 * abs(pace - own[VELOCITY, axis]) / unit[1])
        pair.incumbent_apart[2 + axis] = _squash(10 * abs(theirs[POSITION, 2 + axis] - own[POSITION, 2 + axis]))
        pair.incumbent_apart[4 + axis] = _squash(5 * abs(pace - heading) / unit[1])


@compiled_part
def _began_after(track: Any, gap: float) -> bool:
    return track.age < gap - 1e-6  # the two are sums of the same times, and rounding should decide nothing


@compiled_part
def _standing(tracks: np.ndarray, row: int) -> tuple[float, float, float, float]:
    """Of two tracks of one age, the better scored is the senior. Their rows decide only between equal boxes."""
    return tracks[row].age, tracks[row].mean_score[LEVEL], -tracks[row].last[0] - tracks[row].last[1], -float(row)


@compiled_part
def _squash(value: float) -> float:
    """The inverse hyperbolic sine, in a form that takes a third of the library's time."""
    return math.copysign(math.log(np.float32(abs(value) + math.sqrt(value * value + 1))), value)


@compiled_part
def _nearness(log_odds: float) -> float:
    """Of an outcome that did not come about: 0 if it was out of the question, and 1 at even odds."""
    return _clip(1 + log_odds / 5, 0.0, 2.0)


@compiled_part
def _duration(seconds: float) -> float:
    return math.log(1 + 10 * seconds) / 2


@compiled_part
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
