"""Who is near whom: the edges of the relation graph, and each track's candidate detections."""

import math

import numpy as np

from relgraph import graph
from relgraph.compiled import compiled, compiled_part, keep_least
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
    edges, squares, crowded = _find_edges(points, scenes, float(d_th), MAX_EDGES)
    if crowded:
        raise InputError(
            f"one frame has too many pairs of neighbours, and the limit is {MAX_EDGES:,}: "
            "remove duplicate boxes, as with non-maximum suppression, or lower d_th"
        )
    return edges, np.sqrt(squares)


@compiled
def _find_edges(points: np.ndarray, scenes: np.ndarray, d_th: float, most: int) -> tuple[np.ndarray, np.ndarray, bool]:
    x, y, width, height = np.empty(len(points)), np.empty(len(points)), np.empty(len(points)), np.empty(len(points))
    to_each, edges, squares, count = np.empty(len(points)), np.empty((2, 0), np.int64), np.empty(0), 0
    for scene in scenes:
        first, stop, before = scene.tracks[0], scene.tracks[1], count
        for row in range(first, stop):
            x[row], y[row] = scene.scale * points[row, 0], scene.scale * points[row, 1]
            width[row], height[row] = scene.scale * math.exp(points[row, 2]), scene.scale * math.exp(points[row, 3])
        for receiver in range(first, stop):
            for sender in range(np.uint64(first), np.uint64(stop)):  # unsigned, or the loop is not vectorised
                sizes = min(width[sender], width[receiver]), min(height[sender], height[receiver])
                to_each[sender] = _squared_distance(x[sender] - x[receiver], y[sender] - y[receiver], *sizes)
            if count + stop - first > len(squares):
                edges, squares = _resized(edges, squares, count, 2 * count + 12 * len(points))
            for sender in range(first, stop):
                edges[0, count], edges[1, count], squares[count] = sender, receiver, to_each[sender]
                count += (to_each[sender] <= d_th**2) & (sender != receiver)
            if count - before > most:
                return edges, squares, True
    edges, squares = _resized(edges, squares, count, count)
    return edges, squares, False


@compiled_part
def _resized(edges: np.ndarray, squares: np.ndarray, count: int, room: int) -> tuple[np.ndarray, np.ndarray]:
    new_edges, new_squares = np.empty((2, room), np.int64), np.empty(room)
    for edge in range(count):
        new_edges[0, edge], new_edges[1, edge], new_squares[edge] = edges[0, edge], edges[1, edge], squares[edge]
    return new_edges, new_squares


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
                found = keep_least(nearest, pairs[1, count : count + CANDIDATES], found, distance, other)
                reach = nearest[-1] if found == CANDIDATES else reach
        for _ in range(found):
            pairs[0, count] = row
            count += 1
    return pairs[:, :count]
