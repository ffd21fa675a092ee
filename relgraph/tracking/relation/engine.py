"""The engine: one step of any number of streams, as one graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch_geometric.data import Batch

from relgraph.motion.constellation import as_warp
from relgraph.motion.kalman import decode, encode
from relgraph.nn.relation_model import GraphInputs, MatchInputs, RelationModel
from relgraph.tracking.detections import Detections
from relgraph.tracking.relation import features, lifecycle, motion
from relgraph.tracking.relation.assignment import assign
from relgraph.tracking.relation.camera import Proposals, propose
from relgraph.tracking.relation.memory import LastGraph, Memory
from relgraph.tracking.relation.network import Network
from relgraph.tracking.relation.records import DETECTION, EDGE, NEW_TRACK, NODE, PAIR, as_matrix
from relgraph.tracking.relation.scene import survey
from relgraph.tracking.relation.search import find_candidates, find_edges
from relgraph.tracking.result import Tracks
from relgraph.tracking.settings import check_range
from relgraph.tracking.table import join


class Passage(NamedTuple):
    """What has passed in a stream since its last step: time, and the camera's motion as a 2x3 matrix."""

    seconds: float
    warp: np.ndarray | None = None


class Observation(NamedTuple):
    """A stream's detections, perhaps with an embedding of unit length each, and which of them may start a track."""

    detections: Detections
    embeddings: np.ndarray | None = None
    may_start: np.ndarray | None = None


class Prediction(NamedTuple):
    """The tracks of a batch of streams, moved on to their next frames, with their state and last edges."""

    memories: Sequence[Memory]
    scenes: np.ndarray
    tracks: np.ndarray
    hidden: np.ndarray
    edge_index: np.ndarray
    edge_attr: np.ndarray


class Candidates(NamedTuple):
    """The pairs that may match: ``pair_index`` (2, P) holds rows of ``tracks`` and of ``detections``.

    The network made their ``log_odds`` of ``inputs``, and ``camera`` holds the motions that it weighed before.
    """

    scenes: np.ndarray
    tracks: np.ndarray
    anchors: np.ndarray
    detections: np.ndarray
    pair_index: np.ndarray
    inputs: MatchInputs[np.ndarray]
    log_odds: np.ndarray
    similarities: np.ndarray
    camera: Proposals


Matcher = Callable[[Candidates], np.ndarray]  # each track's detection, or -1


@dataclass(frozen=True)
class Step:
    """What one step built. Rows of tracks and of detections are those of the whole batch.

    Attributes:
        results: Each stream's reported tracks.
        inputs: What the encoder took: a node for every live track, reported or not.
        scenes: Each stream's rows, among other facts.
        tracks: The live tracks.
        hidden: Their new recurrent state, which holds the embeddings.
        candidates: The pairs that were considered, among the tracks as they were before.
        origins: Each track's row before, or -1 for a new one.
        matches: Each track's detection, or -1.
    """

    results: list[Tracks]
    inputs: GraphInputs[np.ndarray]
    scenes: np.ndarray
    tracks: np.ndarray
    hidden: np.ndarray
    candidates: Candidates
    origins: np.ndarray
    matches: np.ndarray

    @property
    def graph(self) -> Batch:
        """The inputs as one PyG graph. It is built on demand, which takes as long as a tenth of a step."""
        return Batch(**{name: torch.from_numpy(array) for name, array in self.inputs._asdict().items()})


class Engine:
    """Steps streams together, with the same result as apart. It holds none of their state.

    The settings are those of :class:`~relgraph.tracking.relation.RelationTracker`.
    """

    def __init__(
        self,
        model: RelationModel | str | Path = "default",
        device: str | torch.device | None = None,
        report_threshold: float = 1.0,
        debut_threshold: float = 1.5,
        match_threshold: float = -0.5,
        patience: float = 4.0,
    ) -> None:
        check_range(0, report_threshold=report_threshold, debut_threshold=debut_threshold, patience=patience)
        check_range(-50, 50, match_threshold=match_threshold)
        self.model = model if isinstance(model, RelationModel) else RelationModel.load(model)
        self.network = Network(self.model, device)
        self.thresholds = float(report_threshold), float(debut_threshold)
        self.match_threshold, self.patience = match_threshold, float(patience)

    def predict(self, memories: Sequence[Memory], passages: Sequence[Passage]) -> Prediction:
        """Move the tracks of streams that have accepted a frame on to it."""
        tracks = join([memory.stream.tracks.records for memory in memories])
        scenes, spans = (
            join([memory.scene.records for memory in memories]),
            _spans([len(memory.hidden) for memory in memories]),
        )
        scenes["tracks"], scenes["seconds"] = spans, [passage.seconds for passage in passages]
        scenes["interval"] = [memory.stream.cadence.interval() for memory in memories]
        scenes["steps"] = [memory.stream.counters.frames - memory.stream.counters.skipped for memory in memories]
        scenes["size"] = [memory.stream.picture() or (0, 0) for memory in memories]
        edge_index, edge_attr = self._last_edges(memories, tracks, scenes)
        for (first, stop), passage in zip(spans, passages, strict=True):
            if passage.warp is not None:
                motion.warp_tracks(tracks[first:stop], passage.warp)
        lifecycle.predict(tracks, scenes, self.patience)
        return Prediction(
            memories, scenes, tracks, np.concatenate([memory.hidden for memory in memories]), edge_index, edge_attr
        )

    def expected_boxes(self, prediction: Prediction) -> np.ndarray:
        """Where the network expects each track's detection, for a detector that takes proposals."""
        forecast, (hypotheses, _) = self.model.split(prediction.hidden)[2], motion.hypotheses(prediction.tracks)
        offsets = self.network("expected", forecast, hypotheses)
        return decode(motion.locate(prediction.tracks, offsets))

    def update(
        self, prediction: Prediction, observations: Sequence[Observation], matcher: Matcher | None = None
    ) -> Step:
        """Match, correct, start and end; let the tracks hear each other; and report those likely to be right."""
        memories, scenes = prediction.memories, prediction.scenes
        detections = self._describe(memories, scenes, observations)
        candidates = self._candidates(prediction, detections, observations, self._follow_camera(prediction, detections))
        partners, spans = (matcher or self.match)(candidates), scenes["tracks"].tolist()
        tracks, origins, matches = lifecycle.update(prediction.tracks, scenes, detections, partners, NEW_TRACK)

        before = np.concatenate([prediction.hidden, np.zeros((1, self.model.hidden_channels), np.float32)])
        nodes = np.zeros(len(tracks), NODE)
        features.describe_doubts(nodes, candidates.pair_index, candidates.log_odds, partners, origins, matches)
        graph = self._graph(nodes, tracks, scenes, before.take(origins, axis=0))
        answer, width = self.network("advance", *graph), self.model.hidden_channels
        hidden, offsets, logits = answer[:, :width], answer[:, width:-2].copy(), answer[:, -2:].copy()
        points = motion.locate(tracks, offsets)
        lifecycle.conclude(tracks, points, logits, self.thresholds)

        results, boxes, shown, beliefs = [], decode(points), tracks["shown"], tracks["belief"]
        for index, (memory, (first, stop)) in enumerate(zip(memories, scenes["tracks"].tolist(), strict=True)):
            rows, seen = slice(first, stop), observations[index].embeddings
            memory.stream.tracks.records, memory.hidden = tracks[rows], hidden[rows]
            memory.last_graph, memory.scene.records = LastGraph(graph, index), scenes[index : index + 1]
            if seen is not None:
                own = slice(*candidates.pair_index[0].searchsorted(spans[index]))
                track, detection = candidates.pair_index[:, own]
                settled = prediction.tracks["id"][track] > 0
                memory.appearance.learn(candidates.similarities[own][settled], (partners[track] == detection)[settled])
            if seen is not None or memory.appearance.embedding.shape[1]:
                earlier, found = origins[rows] - spans[index][0], matches[rows] - scenes["detections"][index, 0]
                memory.appearance.update(earlier, found, seen, tracks["hits"][rows], scenes["seconds"][index])
            results.append(memory.stream.report(shown[rows], boxes[rows], beliefs[rows]))
        return Step(results, graph, scenes, tracks, hidden, candidates, origins, matches)

    def match(self, candidates: Candidates) -> np.ndarray:
        """The default matcher: the assignment with the largest sum of log-odds above the threshold."""
        gains = candidates.log_odds.astype(float) - self.match_threshold
        return assign(candidates.pair_index, gains, len(candidates.tracks), len(candidates.detections))

    def _describe(
        self, memories: Sequence[Memory], scenes: np.ndarray, observations: Sequence[Observation]
    ) -> np.ndarray:
        """All detections as rows, and what their streams have shown of their scale and their scores."""
        given = [observation.detections for observation in observations]
        spans, found = _spans(list(map(len, given))), Detections.concatenate(*given)
        detections = np.zeros(len(found), DETECTION)
        detections["point"], detections["label"], detections["row"] = encode(found.boxes), found.classes, found.rows
        detections["may_start"], scenes["detections"] = True, spans
        for memory, observation, (first, stop) in zip(memories, observations, spans, strict=True):
            memory.history.remember(observation.detections)
            memory.history.describe(observation.detections, memory.stream.scores.scale, detections[first:stop])
            if observation.may_start is not None:
                detections["may_start"][first:stop] = observation.may_start
        scenes["scale"] = [memory.history.scale() for memory in memories]
        return detections

    def _follow_camera(self, prediction: Prediction, detections: np.ndarray) -> Proposals:
        """Move the tracks of each stream by the motion that its boxes suggest, if the network believes it."""
        scenes, tracks = prediction.scenes, prediction.tracks
        scenes["jolt"] = 0
        proposals = propose(tracks, motion.anchors(tracks), detections, scenes if self.model.scene else scenes[:0])
        if len(proposals.streams):
            believed = self.network("camera_log_odds", as_matrix(proposals.features)) > 0
            for stream, moved, own in zip(*(part[believed] for part in proposals[:3]), strict=True):
                motion.warp_tracks(tracks[slice(*scenes["tracks"][stream])], as_warp(moved))
                scenes["jolt"][stream] = 1 + own["shift"].max() / 2
        return proposals

    def _candidates(
        self, prediction: Prediction, detections: np.ndarray, observations: Sequence[Observation], proposals: Proposals
    ) -> Candidates:
        memories, scenes, tracks, hidden, edge_index, edge_attr = prediction
        anchors, (hypotheses, sizes) = motion.anchors(tracks), motion.hypotheses(tracks)
        pair_index = np.ascontiguousarray(find_candidates(tracks, anchors, detections, scenes))
        pairs, similarities = np.zeros(pair_index.shape[1], PAIR), np.empty(pair_index.shape[1])
        offsets = features.describe_pairs(pairs, pair_index, tracks, anchors, detections, scenes)
        if self.model.edges:
            features.describe_incumbents(pairs, pair_index, tracks, len(detections))
        for index, (_, seen, _) in enumerate(observations):
            if seen is not None:
                scene, appearance = scenes[index], memories[index].appearance
                own = slice(*pair_index[0].searchsorted(scene["tracks"]))
                rows = pair_index[0, own] - scene["tracks"][0], pair_index[1, own] - scene["detections"][0]
                similarities[own] = appearance.describe(pairs[own], *rows, seen)
        nodes = self.model.split(hidden)[2], hypotheses, sizes, *_membership(tracks, scenes)
        graph = edge_index, edge_attr, np.empty(len(detections), bool)
        inputs = MatchInputs(*nodes, *graph, pair_index, offsets, as_matrix(pairs))
        log_odds = self.network("match", *inputs) if len(pairs) else np.zeros(0, np.float32)
        return Candidates(scenes, tracks, anchors, detections, pair_index, inputs, log_odds, similarities, proposals)

    def _graph(
        self, nodes: np.ndarray, tracks: np.ndarray, scenes: np.ndarray, hidden: np.ndarray
    ) -> GraphInputs[np.ndarray]:
        anchors = motion.anchors(tracks)
        tracks["anchor"], tracks["lost_for"] = anchors, tracks["gap"]  # from which the edges can be found again
        edge_index, distances, edges = self._edges(tracks, scenes, anchors)
        motion.drift(tracks, len(scenes), edge_index, distances, bool(self.model.scene))
        survey(tracks, scenes)
        hypotheses, _ = motion.hypotheses(tracks)
        features.describe_nodes(nodes, tracks, scenes, anchors, hypotheses, bool(self.model.scene))
        features.describe_overlaps(nodes, edges, edge_index, tracks)
        return GraphInputs(
            as_matrix(nodes), edge_index, as_matrix(edges), hypotheses, hidden, *_membership(tracks, scenes)
        )

    def _last_edges(
        self, memories: Sequence[Memory], tracks: np.ndarray, scenes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The edges of the streams' last graphs, which are at hand if just these took their last step together."""
        last = memories[0].last_graph
        if (
            last
            and len(last.batch.ptr) == len(memories) + 1
            and all(
                memory.last_graph and memory.last_graph.batch is last.batch and memory.last_graph.place == place
                for place, memory in enumerate(memories)
            )
        ):
            return last.batch.edge_index, last.batch.edge_attr
        edge_index, _, edges = self._edges(tracks, scenes, tracks["anchor"].copy())
        return edge_index, as_matrix(edges)

    def _edges(self, tracks: np.ndarray, scenes: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, ...]:
        """The edges among the tracks' anchors, with their distances and their features."""
        edge_index, distances = find_edges(anchors, scenes if self.model.edges else scenes[:0], self.model.d_th)
        edges = np.zeros(len(distances), EDGE)
        features.describe_edges(edges, edge_index, distances, tracks, anchors)
        return edge_index, distances, edges


def _membership(tracks: np.ndarray, scenes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """PyG's ``batch`` and ``ptr``."""
    return tracks["scene"].copy(), np.array([0, *scenes["tracks"][:, 1].tolist()])


def _spans(lengths: list[int]) -> list[tuple[int, int]]:
    return list(pairwise(accumulate(lengths, initial=0)))
