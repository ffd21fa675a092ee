"""The node, edge and pair features that :mod:`relgraph.nn.features` names. None depends on the image's resolution."""

import math

import numpy as np

from relgraph.compiled import compiled
from relgraph.motion.kalman import POSITION, VELOCITY
from relgraph.tracking.relation.geometry import area, corners, intersection, iou
from relgraph.tracking.relation.history import USUAL_HEIGHT
from relgraph.tracking.relation.motion import AGILE, SLOW, STEADY, units


@compiled
def describe_nodes(
    nodes: np.ndarray, tracks: np.ndarray, scenes: np.ndarray, anchors: np.ndarray, hypotheses: np.ndarray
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
        node.interval = _clip(math.log(30 * scene.seconds), -1.0, 2.5) if scene.steps > 1 else 0
        node.height = _clip(math.log(unit[1] * scene.scale / USUAL_HEIGHT), -3.0, 3.0)
        node.aspect = _clip(math.log(2.5 * unit[0] / unit[1]), -3.0, 3.0)
        for part in range(len(node.score)):
            node.score[part] = track.score[part]
        for part in range(len(node.mean_score)):
            node.mean_score[part] = track.mean_score[part]
        node.mean_seen = track.mean_seen


@compiled
def describe_edges(
    edges: np.ndarray, edge_index: np.ndarray, distances: np.ndarray, tracks: np.ndarray, anchors: np.ndarray
) -> None:
    """Where each sender stands from its receiver's point of view, how it covers it, and how they move apart."""
    for index, edge in enumerate(edges):
        sender, receiver = edge_index[0, index], edge_index[1, index]
        theirs, own = corners(anchors[sender]), corners(anchors[receiver])
        unit, shared = (own[2] - own[0], own[3] - own[1], 1.0, 1.0), intersection(theirs, own)
        for axis in range(4):
            edge.offset[axis] = _squash((anchors[sender, axis] - anchors[receiver, axis]) / unit[axis])
        for axis in range(2):
            apart = tracks[sender].filters[VELOCITY, STEADY, axis] - tracks[receiver].filters[VELOCITY, STEADY, axis]
            edge.relative_velocity[axis] = _squash(apart / unit[axis])
        edge.in_front = _squash(10 * (theirs[3] - own[3]) / unit[1])
        edge.distance = _squash(distances[index] / 10)
        if shared:
            edge.covers, edge.covered = _squash(3 * shared / area(own)), _squash(3 * shared / area(theirs))
            edge.overlap = _squash(3 * iou(theirs, own))


@compiled
def describe_pairs(
    pairs: np.ndarray, pair_index: np.ndarray, tracks: np.ndarray, anchors: np.ndarray, detections: np.ndarray
) -> np.ndarray:
    """How each candidate detection fits its track. Returns the detections in their tracks' local coordinates."""
    offsets = np.empty((len(pairs), 4), np.float32)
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
        pair.gap = _duration(track.gap)
    return offsets


@compiled
def _squash(value: float) -> float:
    """The inverse hyperbolic sine, in a form that takes a third of the library's time."""
    return math.copysign(math.log(np.float32(abs(value) + math.sqrt(value * value + 1))), value)


@compiled
def _duration(seconds: float) -> float:
    return math.log(1 + 10 * seconds) / 2


@compiled
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
