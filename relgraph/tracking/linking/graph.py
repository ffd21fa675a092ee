"""The graph of pieces, with the features that :mod:`relgraph.nn.link_model` names."""

from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from relgraph.appearance.embeddings import unit
from relgraph.boxes import iou
from relgraph.motion.kalman import POSITION, VELOCITY, decode
from relgraph.nn.link_model import LINK, NEIGHBOUR, PIECE
from relgraph.tracking.linking.pieces import Pieces, find_links, find_neighbours
from relgraph.tracking.linking.trails import PLAIN, SIZE, STEADIED, Trails, duration, squash
from relgraph.tracking.relation.appearance import Appearance
from relgraph.tracking.relation.motion import SLOW, STEADY
from relgraph.tracking.relation.records import as_matrix, with_features

LOOK_SECONDS = 1.5  # of embeddings, that stand for an end of a piece
CENTRES = np.r_[PLAIN, STEADIED]

Looks = tuple[np.ndarray, np.ndarray]  # rows in ascending order, and an embedding of unit length for each


def piece_graph(trails: Trails, pieces: Pieces, classes: np.ndarray, looks: Looks | None, edges: bool) -> Data:
    """Describe the pieces, given each row's class. Without ``edges``, none knows of its neighbours."""
    links = find_links(trails, pieces, classes[pieces.tails])
    around = [find_neighbours(trails, rows)[:, : None if edges else 0] for rows in pieces[:2]]
    described = with_features(LINK, links.shape[1], _links(trails, pieces, links, around[1]))
    if looks is not None:
        _compare_looks(described, trails, pieces, links, looks)
    ends = (_neighbours(trails, pieces, end, near) for end, near in enumerate(around))
    edge_index, edge_attr = (np.concatenate(parts) for parts in zip(*ends, strict=True))
    arrays = {
        "x": as_matrix(with_features(PIECE, len(pieces.heads), _pieces(trails, pieces))),
        "link_index": links,
        "link_attr": as_matrix(described),
        "edge_index": edge_index.T.copy(),
        "edge_attr": edge_attr,
    }
    return Data(**{name: torch.from_numpy(array) for name, array in arrays.items()})


def _pieces(trails: Trails, pieces: Pieces) -> dict[str, Any]:
    (heads, tails, _), (first, last), seconds = pieces, trails.bounds, trails.steps / trails.rate
    (onward, backward), alone = trails.filtered, [heads == first[heads], tails == last[tails]]
    silences = seconds[heads] - seconds[heads - 1], np.roll(seconds, -1)[tails] - seconds[tails]

    def near_ends(values: np.ndarray) -> list[np.ndarray]:
        return [trails.mean_around(values, 0, 0.5, heads), trails.mean_around(values, 0.5, 0, tails)]

    ends = (heads, backward), (tails, onward)
    return {
        "duration": duration(seconds[tails] - seconds[heads]),
        "history": [duration(seconds[tails] - seconds[first[tails]]), duration(seconds[last[heads]] - seconds[heads])],
        "silence": [
            duration(np.where(none, np.inf, each - 1 / trails.rate).clip(0))
            for none, each in zip(alone, silences, strict=True)
        ],
        "alone": alone,
        "score": near_ends(trails.scores),
        "overlap": [2 * trails.overlaps.most[rows] for rows, _ in ends],
        "margin": [trails.margin(rows) for rows, _ in ends],
        "edge_of_time": [duration(seconds[heads] - seconds.min()), duration(seconds.max() - seconds[tails])],
        "speed": [squash(np.abs(states[rows, VELOCITY, STEADY, PLAIN]) / trails.units[rows]) for rows, states in ends],
        "strain": [squash([40, 200] * each) for each in near_ends(trails.strain)],
        "shape": trails.shape(tails),
        "scene": trails.scene,
    }


def _links(trails: Trails, pieces: Pieces, links: np.ndarray, near_tails: np.ndarray) -> dict[str, Any]:
    tails, heads = pieces.tails[links[0]], pieces.heads[links[1]]
    steps = trails.steps[heads] - trails.steps[tails]
    gap, units = (steps / trails.rate)[:, None, None], np.sqrt(trails.units[tails] * trails.units[heads])
    onward, backward, scale = trails.filtered[0][tails], trails.filtered[1][heads], np.tile(units, 2)[:, None]
    shift = trails.coordinates[heads] - trails.coordinates[tails]
    apart = backward[:, POSITION] - onward[:, POSITION]
    middles = [
        decode((states[:, POSITION] + gap / 2 * states[:, VELOCITY])[:, STEADY, [4, 5, 2, 3]])
        for states in (onward, backward)
    ]
    same_track = trails.tracks[heads] == trails.tracks[tails]

    def error(offsets: np.ndarray) -> np.ndarray:
        return squash(5 * np.abs(offsets[..., CENTRES]) / scale)

    return {
        "gap": [duration(gap), np.log(steps) / 2],
        "same_track": [same_track, same_track & (heads == tails + 1)],
        "shift": squash(3 * shift[:, PLAIN] / units),
        "distance": error(shift[:, None]),
        "onward_error": error(apart - gap * onward[:, VELOCITY]),
        "backward_error": error(apart + gap * backward[:, VELOCITY]),
        "velocity_change": squash(2 * np.abs(onward + backward)[:, VELOCITY, :, STEADIED] / units[:, None]),
        "size_change": squash(10 * np.abs(apart[..., SIZE])),
        "level_change": squash(10 * np.abs(trails.boxes[heads] - trails.boxes[tails])[:, 1::2] / units[:, 1:]),
        "overlaps": [2 * iou(trails.boxes[tails], trails.boxes[heads]), 2 * iou(*middles)],
        "companions": _companions(trails, tails, heads, near_tails[links[0]], units),
    }


def _companions(trails: Trails, tails: np.ndarray, heads: np.ndarray, before: np.ndarray, units: np.ndarray) -> Any:
    """A neighbour that was seen on both sides of a gap shows where the way led."""
    if not before.size:
        return 0
    keys = trails.tracks * (np.ptp(trails.steps) + 1) + trails.steps
    wanted = keys[before] + (trails.steps[heads] - trails.steps[tails])[:, None]
    after = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    known = (before >= 0) & (keys[after] == wanted) & (trails.tracks[after] != trails.tracks[heads, None])
    centres, paces, units = trails.points[:, PLAIN], trails.filtered[0][:, VELOCITY, SLOW, PLAIN], units[:, None]
    was, now = (centres[rows] - centres[own, None] for rows, own in ((before, tails), (after, heads)))
    nearness = known / (1 + np.square(was / units[..., 1:]).sum(axis=2))
    likeness = nearness / (1 + 100 * np.square((paces[before] - paces[tails, None]) / units[..., 1:]).sum(axis=2))
    errors = [
        (weights[..., None] * (now - was) / units).sum(axis=1) / (weights.sum(axis=1, keepdims=True) + 1e-12)
        for weights in (nearness, likeness**2)
    ]
    return [
        *(squash(5 * np.abs(each)) for each in errors),
        nearness.sum(axis=1),
        2 * np.sqrt(likeness.max(axis=1)),
        known.any(axis=1),
    ]


def _neighbours(trails: Trails, pieces: Pieces, end: int, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges (E, 2) from the pieces around each piece's head, or tail, and their features."""
    receivers, places = np.nonzero(near >= 0)
    own, theirs, velocities = (
        pieces[end][receivers],
        near[receivers, places],
        trails.filtered[1 - end][:, VELOCITY, STEADY, PLAIN],
    )
    features = {
        "at_tail": end,
        "offset": squash((trails.points[theirs] - trails.points[own])[:, PLAIN] / trails.units[own]),
        "relative_velocity": squash(np.abs(velocities[theirs] - velocities[own]) / trails.units[own]),
        "overlap": 2 * iou(trails.boxes[theirs], trails.boxes[own]),
        "ends_too": pieces[end][pieces.of_rows[theirs]] == theirs,
    }
    return np.column_stack([pieces.of_rows[theirs], receivers]), as_matrix(with_features(NEIGHBOUR, len(own), features))


def _compare_looks(described: np.ndarray, trails: Trails, pieces: Pieces, links: np.ndarray, looks: Looks) -> None:
    """As online, similarities count only against those of the links that the tracker made and did not make."""
    (rows, embeddings), (heads, tails, _), (first, last) = looks, pieces, trails.bounds
    sums, reach = np.zeros((len(rows) + 1, embeddings.shape[1]), np.float32), round(LOOK_SECONDS * trails.rate) + 1
    np.cumsum(embeddings, axis=0, dtype=np.float32, out=sums[1:])

    def mean(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return unit(sums[rows.searchsorted(end, "right")] - sums[rows.searchsorted(start)])

    appearance, later = Appearance(), mean(heads, np.minimum(heads + reach, last[heads]))
    appearance.embedding = mean(np.maximum(tails - reach, first[tails]), tails)
    made = described["same_track"][:, 1] > 0
    telling = made | (described["same_track"][:, 0] == 0)
    appearance.learn(appearance.similarities(links[0], links[1], later)[telling], made[telling])
    appearance.describe(described, links[0], links[1], later)
