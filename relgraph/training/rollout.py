"""Running the engine on episodes, with an oracle beside its matcher, and cutting what it met into labelled clips."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from relgraph.data.sequence import Sequence
from relgraph.motion.kalman import encode
from relgraph.tracking.relation.engine import Candidates, Engine, Observation, Passage, Step
from relgraph.tracking.relation.memory import Memory
from relgraph.tracking.relation.records import COLUMNS, as_matrix
from relgraph.tracking.scores import MIN_SCORE
from relgraph.tracking.stream import Stream
from relgraph.training.oracle import Oracle, Truth

Log = dict[str, list[np.ndarray]]
EASY = -5.0  # log-odds


class Clip(Data):
    """Consecutive frames of one episode as one graph, with a node for each track in each frame.

    Attributes named ``next_*`` and ``pair_*`` are what the nodes met in their next frame. ``state`` is the encoder's
    before the first frame, for the nodes of that frame.
    """

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key == "pair_index":
            return torch.tensor([[self.num_nodes], [int(value[1].max()) + 1]])
        return super().__inc__(key, value, *args, **kwargs)

    def thinned(self, rng: np.random.Generator) -> "Clip":
        """A copy without most of the pairs that the model refused with ease. They cost time and teach nothing."""
        kept = (
            self.pair_correct | (self.pair_log_odds > EASY) | torch.from_numpy(rng.random(len(self.pair_attr)) < 0.12)
        )
        kept[0] = True
        pairs = {name: value[kept] for name, value in self.items() if name.startswith("pair_") and name != "pair_index"}
        pairs["pair_index"] = self.pair_index[:, kept]
        pairs["pair_index"][1] = pairs["pair_index"][1].unique(return_inverse=True)[1]
        return Clip(**self.to_dict() | pairs)


class Rollout:
    """Episodes that run side by side.

    Args:
        episodes: Frames numbered from 0, with detections and ground truth. A true box with a score of 0 does not count.
        engine: It holds the model that is being trained.
        guided: Act on the right matches, and not on the model's.
        embeddings: For each episode, a row for each of its detections, or ``None``.
    """

    def __init__(
        self,
        episodes: list[Sequence],
        engine: Engine,
        guided: bool = False,
        embeddings: list[np.ndarray | None] | None = None,
    ) -> None:
        order = sorted(range(len(episodes)), key=lambda index: -len(episodes[index].frames))  # the last end first
        self.episodes = [episodes[index] for index in order]
        self.embeddings = [embeddings[index] if embeddings else None for index in order]
        self.cameras: Log = defaultdict(list)
        self.states: Log = defaultdict(list)
        self.engine, self.guided, self.truth = engine, guided, _truth_by_frame(self.episodes)
        self.oracle, self.earned = Oracle(self.truth.present.shape[2]), np.zeros(len(episodes))
        self.nodes: Log = defaultdict(list)
        self.edges: Log = defaultdict(list)
        self.pairs: Log = defaultdict(list)
        self.next: Log = defaultdict(list)
        self.rows = self.serials = np.zeros(0, np.int64)  # of each live track: its last node, and its first
        self.node_count = self.detection_count = 0

    def clips(self, length: int) -> list[Clip]:
        """Run the episodes, and cut their record into clips of ``length`` frames."""
        episodes, model = self.episodes, self.engine.model
        memories = [Memory(Stream(each.frame_rate, each.image_size, MIN_SCORE, COLUMNS), model) for each in episodes]
        for memory in memories:
            memory.stream.quiet = True
        tables = list(map(_inputs, episodes, self.embeddings))
        for number in episodes[0].frames:
            running = [memory for memory, each in zip(memories, episodes, strict=True) if number in each.frames]
            passages, observations = [], []
            for memory, given in zip(running, map(next, tables), strict=False):
                frame = memory.stream.accept(memory.stream.check(**given))
                assert frame.detections is not None
                passages.append(Passage(frame.seconds))
                observations.append(Observation(frame.detections, frame.detections.embeddings))
            step = self._step(number, running, passages, observations)
            if number % length == 0:
                _record(self.states, {"state": np.hstack(model.split(step.inputs.hidden)[:2]), "node": self.rows})
        return self._cut(length)

    def _step(self, number: int, memories: list[Memory], passages: list[Passage], seen: list[Observation]) -> Step:
        truth = Truth(*(part[number, : len(memories)] for part in self.truth))
        prediction = self.engine.predict(memories, passages)
        self.oracle.keep(np.arange(len(prediction.tracks)))
        step = self.engine.update(prediction, seen, lambda candidates: self._match(candidates, truth))

        scene, graph = step.tracks["scene"].copy(), step.inputs
        self.rows = self.node_count + np.arange(len(scene))
        self.serials = np.where(step.origins < 0, self.rows, np.append(self.serials, 0)[step.origins])
        inputs = {"x": graph.x, "hypotheses": graph.hypotheses, "serial": self.serials}
        place = {"episode": scene, "frame": np.full(len(scene), number)}
        _record(self.nodes, inputs | place | self.oracle.label_nodes(step, truth))
        _record(
            self.edges,
            {"edge_index": graph.edge_index.T + self.node_count, "edge_attr": graph.edge_attr},
        )
        self.node_count += len(scene)
        return step

    def _match(self, candidates: Candidates, truth: Truth) -> np.ndarray:
        partners, of_tracks, of_pairs = self.oracle.label_pairs(candidates, truth)
        rows, (track, detection), inputs = self.rows[: len(partners)], candidates.pair_index, candidates.inputs
        of_tracks |= {"node": rows, "next_hypotheses": inputs.hypotheses, "next_sizes": inputs.sizes}
        of_pairs |= {"pair_offsets": inputs.pair_offsets, "pair_attr": inputs.pair_attr}
        of_pairs["pair_log_odds"] = candidates.log_odds
        _record(self.next, of_tracks)
        _record(self.pairs, of_pairs | {"pair_index": np.column_stack([rows[track], detection + self.detection_count])})
        proposals = candidates.camera
        cameras = {
            "camera_attr": as_matrix(proposals.features),
            "camera_gain": self.oracle.label_camera(candidates, truth),
        }
        _record(self.cameras, cameras | {"node": rows[candidates.scenes["tracks"][proposals.streams, 0]]})
        self.detection_count += len(candidates.detections)
        earned = np.append(0, self.oracle.earned.cumsum())[candidates.scenes["detections"]]
        self.earned[: len(earned)] += earned[:, 1] - earned[:, 0]
        return partners if self.guided else self.engine.match(candidates)

    def _cut(self, length: int) -> list[Clip]:
        nodes, edges, pairs, later, cameras, states = (
            {name: np.concatenate(parts) for name, parts in log.items()}
            for log in (self.nodes, self.edges, self.pairs, self.next, self.cameras, self.states)
        )
        known = later.pop("node")
        for name, values in later.items():
            nodes[name] = np.full((self.node_count, *values.shape[1:]), name == "next_sizes", values.dtype)
            nodes[name][known] = values
        episode = nodes.pop("episode")
        nodes["recall"] = (self.earned / self.truth.scored.sum(axis=(0, 2)).clip(1))[episode].astype(np.float32)
        part, nodes["frame"] = np.divmod(nodes["frame"], length)
        clip, clips, place = part * len(self.episodes) + episode, [], np.zeros(self.node_count, np.int64)
        of_edges, of_pairs = clip[edges["edge_index"][:, 1]], clip[pairs["pair_index"][:, 0]]
        of_cameras, of_states = clip[cameras.pop("node")], clip[states.pop("node")]
        for number in np.unique(of_pairs):
            own: dict[str, np.ndarray] = {}
            for columns, owners in (
                (nodes, clip),
                (edges, of_edges),
                (pairs, of_pairs),
                (cameras, of_cameras),
                (states, of_states),
            ):
                rows = np.flatnonzero(owners == number)
                own |= {name: values.take(rows, axis=0) for name, values in columns.items()}
            place[clip == number] = np.arange(len(own["x"]))
            track, detection = own["pair_index"].T
            own["pair_index"] = np.stack([place[track], np.unique(detection, return_inverse=True)[1]])
            own["edge_index"] = np.ascontiguousarray(place[own["edge_index"].T])
            clips.append(Clip(**{name: torch.from_numpy(values) for name, values in own.items()}))
        return clips


def _inputs(episode: Sequence, embeddings: np.ndarray | None) -> Iterator[dict[str, Any]]:
    """The arguments of each frame's ``update``."""
    found = episode.detections
    assert found is not None
    for rows in found.rows_by_frame(np.array(episode.frames)):
        given = {"boxes": found.boxes[rows], "scores": found.scores[rows], "classes": found.classes[rows]}
        yield given | {"embeddings": None if embeddings is None else embeddings[rows]}


def _truth_by_frame(episodes: list[Sequence]) -> Truth:
    """The episodes' ground truth, with the frame as its first axis."""
    tables = [episode.truth for episode in episodes if episode.truth is not None]
    numbers = [np.unique(table.ids, return_inverse=True)[1] + 1 for table in tables]
    shape = len(episodes[0].frames), len(episodes), 1 + max(each.max(initial=0) for each in numbers)
    truth = Truth(np.zeros((*shape, 4)), np.zeros(shape, bool), np.zeros(shape, bool))
    for index, (table, objects) in enumerate(zip(tables, numbers, strict=True)):
        rows = table.frames, index, objects
        truth.points[rows], truth.present[rows], truth.scored[rows] = encode(table.boxes), True, table.scores != 0
    return truth


def _record(log: Log, arrays: dict[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        log[name].append(array)
