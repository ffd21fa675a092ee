"""The engine: one step of any number of streams, as one graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import from_numpy
from torch_geometric.data import Batch

from relgraph.motion.kalman import decode, encode
from relgraph.nn.relation_model import GraphInputs, MatchInputs, RelationModel
from relgraph.tracking.detections import Detections
from relgraph.tracking.relation import features, lifecycle, motion
from relgraph.tracking.relation.assignment import assign
from relgraph.tracking.relation.memory import Memory
from relgraph.tracking.relation.network import Network
from relgraph.tracking.relation.records import DETECTION, EDGE, NEW_TRACK, NODE, PAIR, SCENE, as_matrix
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
    trust: float = 1.0  # in the embeddings


class Prediction(NamedTuple):
    """The tracks of a batch of streams, moved on to their next frames, with their recurrent state."""

    memories: Sequence[Memory]
    scenes: np.ndarray
    tracks: np.ndarray
    hidden: np.ndarray


class Candidates(NamedTuple):
    """The pairs that may match: ``pair_index`` (2, P) holds rows of ``tracks`` and of ``detections``.

    ``inputs`` is what the network scores them by, and ``evidence`` what appearance adds to its log-odds.
    """

    scenes: np.ndarray
    tracks: np.ndarray
    anchors: np.ndarray
    detections: np.ndarray
    pair_index: np.ndarray
    inputs: MatchInputs
    evidence: np.ndarray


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
    inputs: GraphInputs
    scenes: np.ndarray
    tracks: np.ndarray
    hidden: np.ndarray
    candidates: Candidates
    origins: np.ndarray
    matches: np.ndarray

    @property
    def graph(self) -> Batch:
        """The inputs as one PyG graph. It is built on demand, which takes as long as a tenth of a step."""
        return Batch(**self.inputs._asdict())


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
        scenes, spans = np.zeros(len(memories), SCENE), _spans([len(memory.hidden) for memory in memories])
        scenes["tracks"], scenes["seconds"] = spans, [passage.seconds for passage in passages]
        scenes["interval"] = [memory.stream.cadence.interval() for memory in memories]
        scenes["steps"] = [memory.stream.counters.frames - memory.stream.counters.skipped for memory in memories]
        scenes["size"] = [memory.stream.picture() or (0, 0) for memory in memories]
        for (first, stop), passage in zip(spans, passages, strict=True):
            if passage.warp is not None:
                motion.warp_tracks(tracks[first:stop], passage.warp)
        lifecycle.predict(tracks, scenes, self.patience)
        return Prediction(memories, scenes, tracks, np.concatenate([memory.hidden for memory in memories]))

    def expected_boxes(self, prediction: Prediction) -> np.ndarray:
        """Where the network expects each track's detection, for a detector that takes proposals."""
        forecast, (hypotheses, _) = self.model.split(prediction.hidden)[2], motion.hypotheses(prediction.tracks)
        offsets = self.network("expected", from_numpy(forecast), from_numpy(hypotheses))
        return decode(motion.locate(prediction.tracks, offsets))

    def update(
        self, prediction: Prediction, observations: Sequence[Observation], matcher: Matcher | None = None
    ) -> Step:
        """Match, correct, start and end; let the tracks hear each other; and report those likely to be right."""
        memories, scenes = prediction.memories, prediction.scenes
        detections = self._describe(memories, scenes, observations)
        candidates = self._candidates(prediction, detections, observations)
        partners, starts = (matcher or self.match)(candidates), scenes["tracks"][:, 0].tolist()
        tracks, origins, matches = lifecycle.update(prediction.tracks, scenes, detections, partners, NEW_TRACK)

        before = np.concatenate([prediction.hidden, np.zeros((1, self.model.hidden_channels), np.float32)])
        graph = self._graph(tracks, scenes, before.take(origins, axis=0))
        answer, width = self.network("advance", *graph), self.model.hidden_channels
        hidden, offsets, logits = answer[:, :width], answer[:, width:-2].copy(), answer[:, -2:].copy()
        points = motion.locate(tracks, offsets)
        lifecycle.conclude(tracks, scenes, points, logits, self.thresholds)

        results, boxes, shown, beliefs = [], decode(points), tracks["shown"], tracks["belief"]
        for index, (memory, (first, stop)) in enumerate(zip(memories, scenes["tracks"].tolist(), strict=True)):
            rows, seen = slice(first, stop), observations[index].embeddings
            memory.stream.tracks.records, memory.hidden = tracks[rows], hidden[rows]
            memory.last_graph = graph, rows
            if seen is not None or memory.appearance.embedding.shape[1]:
                earlier, found = origins[rows] - starts[index], matches[rows] - scenes["detections"][index, 0]
                memory.appearance.update(earlier, found, seen, tracks["hits"][rows], scenes["seconds"][index])
            results.append(memory.stream.report(shown[rows], boxes[rows], beliefs[rows]))
        return Step(results, graph, scenes, tracks, hidden, candidates, origins, matches)

    def match(self, candidates: Candidates) -> np.ndarray:
        """The default matcher: the assignment with the largest sum of the network's log-odds."""
        gains = candidates.evidence - self.match_threshold
        if len(gains):
            gains += self.network("match", *candidates.inputs)
        return assign(candidates.pair_index, gains, len(candidates.tracks), len(candidates.detections))

    def _describe(
        self, memories: Sequence[Memory], scenes: np.ndarray, observations: Sequence[Observation]
    ) -> np.ndarray:
        """All detections as rows, and what their streams have shown of their scale and their scores."""
        given = [observation.detections for observation in observations]
        spans, found = _spans(list(map(len, given))), Detections.concatenate(*given)
        detections = np.zeros(len(found), DETECTION)
        detections["point"], detections["label"], detections["row"] = encode(found.boxes), found.classes, found.rows
        detections["may_start"], scores, statistics = True, detections["score"], []
        for memory, observation, (first, stop) in zip(memories, observations, spans, strict=True):
            history = memory.history
            history.remember(observation.detections)
            usual = history.describe(observation.detections.scores, memory.stream.scores.scale, scores[first:stop])
            statistics.append((history.scale(), *usual))
            if observation.may_start is not None:
                detections["may_start"][first:stop] = observation.may_start
        scenes["detections"] = spans
        scenes["scale"], scenes["usual_score"], scenes["weak_share"] = zip(*statistics, strict=True)
        return detections

    def _candidates(
        self, prediction: Prediction, detections: np.ndarray, observations: Sequence[Observation]
    ) -> Candidates:
        memories, scenes, tracks, hidden = prediction
        anchors, (hypotheses, sizes) = motion.anchors(tracks), motion.hypotheses(tracks)
        pair_index = np.ascontiguousarray(find_candidates(tracks, anchors, detections, scenes))
        pairs, evidence = np.zeros(pair_index.shape[1], PAIR), np.zeros(pair_index.shape[1])
        offsets = features.describe_pairs(pairs, pair_index, tracks, anchors, detections)
        for memory, scene, observation in zip(memories, scenes, observations, strict=True):
            if observation.embeddings is not None:
                own = slice(*pair_index[0].searchsorted(scene["tracks"]))
                seen = observation.embeddings[pair_index[1, own] - scene["detections"][0]]
                evidence[own] = observation.trust * memory.appearance.log_odds(
                    pair_index[0, own] - scene["tracks"][0], seen
                )
        arrays = self.model.split(hidden)[2], hypotheses, sizes, *_membership(tracks, scenes)
        inputs = MatchInputs(*map(from_numpy, (*arrays, pair_index, offsets, as_matrix(pairs))))
        return Candidates(scenes, tracks, anchors, detections, pair_index, inputs, evidence)

    def _graph(self, tracks: np.ndarray, scenes: np.ndarray, hidden: np.ndarray) -> GraphInputs:
        anchors, edge_index, distances = motion.anchors(tracks), np.zeros((2, 0), np.int64), np.zeros(0)
        if self.model.edges:
            edge_index, distances = find_edges(anchors, scenes, self.model.d_th)
        motion.drift(tracks, len(scenes), edge_index, distances, bool(self.model.scene))
        nodes, edges, (hypotheses, _) = (
            np.zeros(len(tracks), NODE),
            np.zeros(len(distances), EDGE),
            motion.hypotheses(tracks),
        )
        features.describe_nodes(nodes, tracks, scenes, anchors, hypotheses)
        features.describe_edges(edges, edge_index, distances, tracks, anchors)
        arrays = as_matrix(nodes), edge_index, as_matrix(edges), hypotheses, hidden, *_membership(tracks, scenes)
        return GraphInputs(*map(from_numpy, arrays))


def _membership(tracks: np.ndarray, scenes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """PyG's ``batch`` and ``ptr``."""
    return tracks["scene"].copy(), np.array([0, *scenes["tracks"][:, 1].tolist()])


def _spans(lengths: list[int]) -> list[tuple[int, int]]:
    return list(pairwise(accumulate(lengths, initial=0)))
