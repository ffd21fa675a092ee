"""Tracking by relations: boxes in, tracks out."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from relgraph.appearance import embeddings, histograms
from relgraph.errors import InputError
from relgraph.graph import relation_edges
from relgraph.motion.kalman import VELOCITY, decode, encode, warp_points
from relgraph.nn.relation_model import RelationModel
from relgraph.tracking import cues, motion
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.detections import Detections
from relgraph.tracking.matching import match_among, unmatched
from relgraph.tracking.picture import look, sketches
from relgraph.tracking.result import Tracks
from relgraph.tracking.score_cues import SCORE_CUES, ScoreCues
from relgraph.tracking.scores import MEMORY, MIN_SCORE
from relgraph.tracking.settings import check_range
from relgraph.tracking.state import State
from relgraph.tracking.stream import Frame
from relgraph.tracking.table import Table

MAX_EDGES = 500_000  # in one frame: 100 neighbours for each of the most boxes
NO_EDGES = np.zeros((2, 0), np.int64), np.zeros(0)
APPEARANCE_MEMORY = 1.0  # seconds
USUAL_SIMILARITY = 0.8  # above it, an embedding is more likely the same person's than a neighbour's


class RelationTracker(OnlineTracker):
    """An online tracker for any detector's boxes, which follows hidden people by their relations to the others.

    Args:
        frame_rate: Frames a second.
        image_size: Width and height in pixels. Optional; it tells the tracker who has left the picture.
        model: ``default``, ``no_edges``, a checkpoint's path, or a model, which trackers may share.
        report_threshold: How sure a box must be to be reported. Its score, as odds, must exceed this times the
            detector's estimated recall. At 1 that is a score of 0.23 for a weak detector and 0.47 for a strong one.
        debut_threshold: The same for a track that has not been reported before.
        match_threshold: The log-odds that a match must exceed.
        patience: For how many seconds at most a hidden person is waited for.
        min_score: Boxes whose score, as a probability, is under this are ignored.
    """

    uses_images = True
    appearance_weight, appearance_limits = 15, (-4, 2)  # in a match's log-odds

    def __init__(
        self,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        model: RelationModel | str | Path = "default",
        report_threshold: float = 1.0,
        debut_threshold: float = 1.5,
        match_threshold: float = -0.5,
        patience: float = 4.0,
        min_score: float = MIN_SCORE,
    ) -> None:
        check_range(0, report_threshold=report_threshold, debut_threshold=debut_threshold, patience=patience)
        check_range(-50, 50, match_threshold=match_threshold)
        self.model = model if isinstance(model, RelationModel) else RelationModel.load(model)
        self.report_threshold, self.debut_threshold = report_threshold, debut_threshold
        self.match_threshold, self.patience = match_threshold, patience
        super().__init__(frame_rate, image_size, min_score)

    def reset(self) -> None:
        super().reset()
        self.extractor, self.history = sketches(), Table(score=0.0, height=0.0)
        self.skipped = Table(seconds=0.0, warp=np.eye(3))
        self.looks: np.ndarray | None = None

    def _columns(self) -> dict[str, Any]:
        return motion.columns() | {
            "age": 0.0,
            "hits": 1,
            "streak": 1,  # frames seen in a row
            "credit": 0.0,  # seconds seen, weighted by the belief that this is a person
            "innovation": np.zeros(4),
            "jitter": np.zeros(4),  # the running mean of its size
            "score": np.zeros(SCORE_CUES),  # of the last detection
            "record": np.zeros(4),  # running means of three score cues, and of being seen
            "v": np.zeros(self.model.channels, np.float32),
            "r": np.zeros(self.model.channels, np.float32),
            "outlook": np.zeros(self.model.outlook_channels, np.float32),
            "look": np.zeros(histograms.LENGTH, np.float32),
            "shown": False,
            "belief": 0.0,
            "point": np.zeros(4),
        }

    @torch.inference_mode()
    def _step(self, frame: Frame) -> Tracks:
        assert frame.detections is not None
        picture = None if frame.image is None else look(frame.image, self.extractor)
        if picture is not None:
            self.stream.image_size = picture.size
            picture = picture if self.stream.picture() else None
        warp = frame.warp if frame.warp is not None or picture is None else picture.warp
        if len(self.tracks) and self.stream.cadence.skipped(frame.time):
            return self._coast(frame.seconds, warp)
        seconds, warp = self._since_last_step(frame.seconds, warp)
        self.skipped.keep(slice(0))
        self._predict(seconds, warp)
        self.looks = None if picture is None else picture.describe(frame.detections.boxes)
        self._associate(frame.detections, seconds)
        return self._conclude(seconds)

    def _since_last_step(self, seconds: float, warp: np.ndarray | None) -> tuple[float, np.ndarray | None]:
        if not len(self.skipped):
            return seconds, warp
        return seconds + self.skipped.seconds[0], (np.eye(2, 3) if warp is None else warp) @ self.skipped.warp[0]

    def _coast(self, seconds: float, warp: np.ndarray | None) -> Tracks:
        """In a frame that the detector skipped, move the reported boxes on, and learn nothing."""
        tracks = self.tracks
        seconds, warp = self._since_last_step(seconds, np.eye(2, 3) if warp is None else warp)
        assert warp is not None
        self.skipped.replace({"seconds": np.array([seconds]), "warp": np.vstack([warp, [0, 0, 1]])[None]})
        self.counters.skipped += 1
        points = tracks.point.copy()
        points[:, :2] += seconds * tracks.filters[:, VELOCITY, motion.STEADY, :2]
        return self._report(tracks.shown & (tracks.hits > 1), decode(warp_points(points, warp)), tracks.belief)

    def _facts(self) -> dict[str, Any]:
        return {"model": self.model.name, "fingerprint": self.model.fingerprint()}

    def _adapt(self, path: str | Path, state: State, facts: dict[str, Any]) -> State:
        if "fingerprint" not in facts:  # format 1
            defaults = Table(**self._columns())
            defaults.append(len(state["tracks"]["id"]))
            empty = {
                name: {key: column[:0] for key, column in table.columns().items()}
                for name, table in self._tables().items()
            }
            return empty | state | {"tracks": defaults.columns() | state["tracks"]}
        if facts["fingerprint"] != self.model.fingerprint():
            raise InputError(f"{path} was saved under the model {facts['model']}, not {self.model.name}")
        return state

    def _predict(self, seconds: float, warp: np.ndarray | None) -> None:
        """End the tracks that have been waited for long enough, and move the others on to this frame."""
        tracks = self.tracks
        missed = tracks.gap - 1.5 * min(seconds, max(self.stream.cadence.interval(), 1.0))
        tracks.credit += min(seconds, 1) * tracks.belief * (tracks.streak > 0)
        tracks.keep(missed <= np.minimum(5 * tracks.credit, self.patience))
        tracks.age += seconds
        motion.predict(tracks, seconds, warp)

    def _associate(self, detections: Detections, seconds: float) -> None:
        """Match, correct the matched tracks, and start a track on every other detection."""
        tracks = self.tracks
        self.history.keep(slice(max(len(self.history) + len(detections) - MEMORY, 0), None))
        self.history.append(len(detections), score=detections.scores, height=np.diff(detections.boxes[:, 1::2])[:, 0])
        self.cues = ScoreCues(self.history, self.stream.scores.scale)
        points, scores = encode(detections.boxes), self.cues.describe(detections.scores)
        rows, found = self._match(cues.candidate_pairs(tracks, detections, points, scores, seconds), detections)

        tracks.innovation[:] = 0
        tracks.innovation[rows] = (points[found] - motion.origins(tracks)[rows]) / motion.units(tracks)[rows]
        motion.correct(tracks, rows, points[found])
        self._observe(rows, detections[found])
        seen = tracks.gap == 0
        tracks.hits += seen
        tracks.streak = (tracks.streak + 1) * seen
        tracks.score[rows] = scores[found]
        rate = np.maximum(1 / tracks.hits[rows, None], min(seconds, 1))
        tracks.record[rows, :3] += rate * (scores[found, :3] - tracks.record[rows, :3])
        tracks.jitter[rows] += rate * (np.abs(tracks.innovation[rows]).clip(max=0.5) - tracks.jitter[rows])
        tracks.record[:, 3] += min(2 * seconds, 1) * (2 * seen - 1 - tracks.record[:, 3])

        new = self._newcomers(detections, found)
        record = scores[new, :4] * [1, 1, 1, 0]
        self._start(detections[new], score=scores[new], record=record, **motion.start(points[new]))
        if self.looks is not None:
            rows, found = np.append(rows, np.arange(len(tracks) - len(new), len(tracks))), np.append(found, new)
            rate = np.maximum(1 / tracks.hits[rows, None], min(seconds / APPEARANCE_MEMORY, 1))
            tracks.look[rows] = embeddings.average(tracks.look[rows], self.looks[found], rate)

    def _match(self, pairs: cues.Pairs, detections: Detections) -> tuple[np.ndarray, np.ndarray]:
        gains = self._log_odds(pairs) - self.match_threshold if len(pairs.track) else np.zeros(0)
        return match_among(pairs.track, pairs.detection, gains, (len(self.tracks), len(detections)))

    def _log_odds(self, pairs: cues.Pairs) -> np.ndarray:
        inputs = self.tracks.outlook, pairs.hypotheses, pairs.sizes, pairs.track, pairs.offsets, pairs.cues
        log_odds = self.model.match(*map(torch.from_numpy, inputs))[-1].numpy()
        if self.looks is None:
            return log_odds
        known = self.tracks.look.any(1)[pairs.track] & self.looks.any(1)[pairs.detection]
        similarity = (self.tracks.look[pairs.track] * self.looks[pairs.detection]).sum(axis=1)
        return log_odds + known * np.clip(
            self.appearance_weight * (similarity - USUAL_SIMILARITY), *self.appearance_limits
        )

    def _newcomers(self, detections: Detections, matched: np.ndarray) -> np.ndarray:
        return unmatched(len(detections), matched)

    def _conclude(self, seconds: float) -> Tracks:
        """Let the tracks hear each other, then place them and report those that are likely to be right."""
        tracks = self.tracks
        if not len(tracks):
            return self._report(np.zeros(0, bool), np.zeros((0, 4)), np.zeros(0))
        unit = motion.units(tracks)
        offsets, beliefs, recall = self._judge(self._graph(unit, seconds if self.counters.frames > 1 else 1 / 30))
        beliefs = beliefs / (beliefs + (1 - beliefs) * np.exp(self.cues.doubt(tracks.record[:, 2])))
        # The more people a detector misses, the less a wrong box costs beside a right one.
        needed = np.where(tracks.id > 0, self.report_threshold, self.debut_threshold) * recall
        tracks.shown, tracks.belief = beliefs > needed / (1 + needed), beliefs
        tracks.point = motion.origins(tracks) + unit * offsets
        return self._report(tracks.shown, decode(tracks.point), beliefs)

    def _graph(self, unit: np.ndarray, seconds: float) -> cues.Graph:
        tracks, scale, points = self.tracks, self.cues.scale, motion.anchors(self.tracks)
        boxes, (edges, distance) = decode(points), NO_EDGES
        if self.model.edges:
            edges, distance = (
                part.numpy() for part in relation_edges(torch.from_numpy(boxes * scale), self.model.d_th)
            )
        if len(distance) > MAX_EDGES:
            raise InputError(
                f"one frame has {len(distance):,} pairs of neighbours, and the limit is {MAX_EDGES:,}: "
                "remove duplicate boxes, as with non-maximum suppression, or lower d_th"
            )
        trust = (tracks.streak >= 3) * np.minimum(3 * tracks.credit, 1)
        motion.drift(tracks, trust, edges, np.exp(-(distance**2) / 100), self.model.scene)
        hypotheses = motion.hypotheses(tracks, unit)
        nodes = cues.node_cues(
            tracks,
            boxes,
            hypotheses,
            unit,
            scale,
            seconds,
            self.counters.frames - self.counters.skipped,
            self.stream.picture(),
        )
        edge_cues = cues.edge_cues(tracks, points, boxes, edges, distance)
        return cues.Graph(nodes, edges, edge_cues, hypotheses.astype(np.float32))

    def _judge(self, graph: cues.Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each track's box in local coordinates, the overlap that it is expected to earn, and the detector's recall."""
        tracks = self.tracks
        nodes, edges, edge_cues, hypotheses, v, r = map(torch.from_numpy, (*graph, tracks.v, tracks.r))
        v, r = self.model.encoder.advance(nodes, edges, edge_cues, v, r)
        verdict = self.model.judge(r, nodes, hypotheses)
        tracks.v, tracks.r, tracks.outlook = v.numpy(), r.numpy(), verdict.outlook.numpy()
        return verdict.offset.numpy(), verdict.logit.sigmoid().numpy(), verdict.recall.sigmoid().numpy()
