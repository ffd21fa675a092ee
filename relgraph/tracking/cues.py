"""The network's inputs: cues on tracks, on edges, and on candidate matches. None depends on the image's resolution."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from relgraph.boxes import area, intersection, iou
from relgraph.motion.kalman import POSITION, VELOCITY, decode
from relgraph.tracking import motion
from relgraph.tracking.detections import Detections
from relgraph.tracking.table import Table

CANDIDATES = 6  # detections for each track, at most
ALL_PAIRS_UP_TO, SHORTLIST = 300, 48  # among more detections, a track looks only at those with the nearest centres


class Graph(NamedTuple):
    """One frame's tracks as the encoder sees them."""

    nodes: np.ndarray
    edges: np.ndarray
    edge_cues: np.ndarray
    hypotheses: np.ndarray


class Pairs(NamedTuple):
    """Candidate matches. The first four fields have a row for each pair, the last two for each track."""

    track: np.ndarray
    detection: np.ndarray
    offsets: np.ndarray
    cues: np.ndarray
    hypotheses: np.ndarray
    sizes: np.ndarray


def node_cues(
    tracks: Table,
    boxes: np.ndarray,
    hypotheses: np.ndarray,
    unit: np.ndarray,
    scale: float,
    seconds: float,
    frames: int,
    image_size: tuple[int, int] | None,
) -> np.ndarray:
    """How each track moves, how well it has been seen, and where in the image it is."""
    count, seen = len(tracks), tracks.gap == 0
    moves = [
        10 * tracks.innovation,
        30 * tracks.jitter,
        10 * hypotheses[:, :3].reshape(count, 12),
        10 * hypotheses[:, 3:, :2].reshape(count, 4),
        (tracks.filters[:, VELOCITY] / unit[:, None]).reshape(count, 12),
    ]
    facts = np.zeros((count, 14))
    facts[:, 0] = seen
    facts[:, 1] = np.log1p(10 * tracks.gap) / 2
    facts[:, 2] = np.log1p(10 * np.minimum(tracks.age, 3)) / 2
    facts[:, 3] = 1 / np.sqrt(tracks.hits)
    facts[:, 4] = np.log(30 * seconds).clip(-1, 2.5)
    facts[:, 5] = 1 / frames
    facts[:, 6] = np.log(unit[:, 1] * scale / 100)
    facts[:, 7] = np.log(2.5 * unit[:, 0] / unit[:, 1])
    facts[:, 8] = seen & (tracks.streak == 1)
    if image_size is not None:
        facts[:, 9] = 1
        facts[:, 10:12] = 1 - (boxes[:, :2] / unit[:, :2]).clip(-2, 1)
        facts[:, 12:] = 1 - ((image_size - boxes[:, 2:]) / unit[:, :2]).clip(-2, 1)
    cues = [np.arcsinh(np.concatenate(moves, axis=1)), facts.clip(-3, 3), tracks.score, tracks.record]
    return np.concatenate(cues, axis=1, dtype=np.float32)


def edge_cues(
    tracks: Table, points: np.ndarray, boxes: np.ndarray, edges: np.ndarray, distance: np.ndarray
) -> np.ndarray:
    """Where each sender stands from its receiver's point of view, how it covers it, and how they move apart."""
    sender, receiver = edges
    theirs, own = boxes[sender], boxes[receiver]
    size = own[:, 2:] - own[:, :2]
    shared, own_area = intersection(theirs, own), area(own)
    velocity = tracks.filters[:, VELOCITY, motion.STEADY, :2]
    cues = np.empty((len(sender), 11), np.float32)
    cues[:, :4] = points[sender] - points[receiver]
    cues[:, :2] /= size
    cues[:, 4] = 10 * (theirs[:, 3] - own[:, 3]) / size[:, 1]  # who is in front
    cues[:, 5:7] = (velocity[sender] - velocity[receiver]) / size
    cues[:, 7] = distance / 10
    cues[:, 8] = 3 * shared / own_area
    cues[:, 9] = 3 * shared / area(theirs)
    cues[:, 10] = 3 * shared / (own_area + area(theirs) - shared)
    return np.arcsinh(cues)


def candidate_pairs(
    tracks: Table, detections: Detections, points: np.ndarray, scores: np.ndarray, seconds: float
) -> Pairs:
    """Each track's nearest detections of its own class, within the distance that it could have come."""
    anchors, unit = motion.anchors(tracks), motion.units(tracks)
    extent = 2.5 * unit[:, :1] * unit[:, 1:2]  # the square of a walker's height
    nearby = np.arange(len(points))[None]
    if len(points) > ALL_PAIRS_UP_TO:
        nearby = KDTree(points[:, :2]).query(anchors[:, :2], SHORTLIST)[1]
    dx, dy, dh = (points[nearby, axis] - anchors[:, axis, None] for axis in (0, 1, 3))
    distance = (dx**2 + 2 * dy**2) / extent + 2 * dh**2
    distance[tracks.label[:, None] != detections.classes[nearby]] = np.inf
    reach = (0.8 + 5 * seconds + 0.6 * tracks.gap[:, None]) ** 2
    if len(detections) > CANDIDATES:
        reach = np.minimum(reach, np.partition(distance, CANDIDATES - 1, axis=1)[:, CANDIDATES - 1, None])
    track, place = np.nonzero(distance <= reach)
    detection = nearby[track % len(nearby), place]

    point, pair_unit, score = points[detection], unit[track], scores[detection]
    slower = tracks.filters[:, POSITION, : motion.AGILE]
    guesses = decode(np.concatenate([anchors[:, None], tracks.last[:, None], slower], axis=1))
    cues = np.empty((len(track), 17), np.float32)
    cues[:, :4] = np.arcsinh(10 * np.abs(point - tracks.last[track]) / pair_unit)
    cues[:, 4:8] = 2 * iou(guesses[track], detections.boxes[detection, None])
    cues[:, 8:11] = score[:, :3]
    cues[:, 11:14] = np.arcsinh(5 * np.abs(score[:, :3] - tracks.score[track, :3]))
    cues[:, 14:16] = score[:, :2] - tracks.record[track, :2]
    cues[:, 16] = np.log1p(10 * tracks.gap[track]) / 2
    offsets = (point - motion.origins(tracks)[track]) / pair_unit
    hypotheses, sizes = motion.hypotheses(tracks, unit).astype(np.float32), unit[:, :2].astype(np.float32)
    return Pairs(track, detection, offsets.astype(np.float32), cues, hypotheses, sizes)
