"""Who is near whom: the edges of the relation graph, and each track's candidate detections."""

import math

import numpy as np

from relgraph import graph
from relgraph.compiled import compiled, compiled_part
from relgraph.errors import InputError
from relgraph.motion.kalman import VELOCITY
from relgraph.tracking.relation.geometry import corners, iou
from relgraph.tracking.relation.motion import AGILE

CANDIDATES = 6  # detections for each track, at most
FLICKER = 0.35  # seconds, and at least three frames
MAX_EDGES = 500_000  # in one frame: 100 neighbours for each of the most boxes

_squared_distance = compiled_part(graph.squared_distance)


def find_edges(points: np.ndarray, scenes: np.ndarray, d_th: float) -> tuple[np.ndarray, np.ndarray]:
    """The edges of Eq. 1 in each rescaled scene, as :func:`relgraph.graph.relation_edges` gives them."""
    edges, distances, crowded = _find_edges(points, scenes, float(d_th), MAX_EDGES)
    if crowded:
        raise InputError(
            f"one frame has too many pairs of neighbours, and the limit is {MAX_EDGES:,}: "
            "remove duplicate boxes, as with non-maximum suppression, or lower d_th"
        )
    return edges, distances


@compiled
def _find_edges(points: np.ndarray, scenes: np.ndarray, d_th: float, most: int) -> tuple[np.ndarray, np.ndarray, bool]:
    x, y, width, height = np.empty(len(points)), np.empty(len(points)), np.empty(len(points)), np.empty(len(points))
    squares, edges, distances = np.empty(len(points)), np.empty((2, 0), np.int64), np.empty(0)
    for writing in (False, True):  # first count them
        count = 0
        for scene in scenes:
            first, stop, before = scene.tracks[0], scene.tracks[1], count
            for row in range(first, stop):
                x[row], y[row] = scene.scale * points[row, 0], scene.scale * points[row, 1]
                width[row], height[row] = scene.scale * math.exp(points[row, 2]), scene.scale * math.exp(points[row, 3])
            for receiver in range(first, stop):
                for sender in range(first, stop):
                    sizes = min(width[sender], width[receiver]), min(height[sender], height[receiver])
                    squares[sender] = _squared_distance(x[sender] - x[receiver], y[sender] - y[receiver], *sizes)
                for sender in range(first, stop):
                    if squares[sender] <= d_th**2 and sender != receiver:
                        if writing:
                            edges[0, count], edges[1, count] = sender, receiver
                            distances[count] = math.sqrt(squares[sender])
                        count += 1
                if count - before > most:
                    return edges, distances, True
        if not writing:
            edges, distances = np.empty((2, count), np.int64), np.empty(count)
    return edges, distances, False


@compiled
def find_candidates(tracks: np.ndarray, anchors: np.ndarray, detections: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    """Rows (2, P) of each living track and its nearest detections, as far as it could have come.

    A detection of another class may be a flicker of the label, if it lies on the track and the flicker is brief.
    """
    pairs, count = np.empty((2, CANDIDATES * len(tracks)), np.int64), 0
    nearest = np.empty(CANDIDATES)
    for row, track in enumerate(tracks):
        scene, anchor, found = scenes[track.scene], anchors[row], 0
        extent = 2.5 * math.exp(anchor[2] + anchor[3])  # the square of a walker's height
        velocity = track.filters[VELOCITY, AGILE]
        pace = math.sqrt((velocity[0] ** 2 + velocity[1] ** 2) / extent)
        reach = (0.8 + 5 * scene.seconds + 0.6 * track.gap + 3 / track.hits**2 + pace * min(track.gap, 0.2)) ** 2
        may_flicker = track.contradicted < max(3.0, FLICKER / scene.seconds)
        for other in range(scene.detections[0], scene.detections[1] if track.alive else 0):
            point = detections[other].point
            distance = ((point[0] - anchor[0]) ** 2 + 2 * (point[1] - anchor[1]) ** 2) / extent
            distance += 2 * (point[3] - anchor[3]) ** 2
            if distance < reach and (
                detections[other].label == track.label or (may_flicker and iou(corners(anchor), corners(point)) > 0.5)
            ):
                place, found = min(found, CANDIDATES - 1), min(found + 1, CANDIDATES)
                while place and nearest[place - 1] > distance:
                    nearest[place], pairs[1, count + place] = nearest[place - 1], pairs[1, count + place - 1]
                    place -= 1
                nearest[place], pairs[1, count + place] = distance, other
                reach = nearest[-1] if found == CANDIDATES else reach
        for _ in range(found):
            pairs[0, count] = row
            count += 1
    return pairs[:, :count]
