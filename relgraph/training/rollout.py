"""Running the relation tracker on an episode, and labelling what it met with the ground truth."""

from collections import defaultdict
from typing import Any

import numpy as np

from relgraph.boxes import iou
from relgraph.data.sequence import Sequence
from relgraph.motion.kalman import decode, encode
from relgraph.nn.relation_model import RelationModel
from relgraph.tracking import cues, motion
from relgraph.tracking.detections import Detections
from relgraph.tracking.matching import match_globally
from relgraph.tracking.relation import RelationTracker

Clip = dict[str, np.ndarray]
NOBODY = 0  # the person behind a false detection; real ones count from 1
EVIDENCE_SECONDS = 0.7


class Rollout(RelationTracker):
    """A tracker that records its inputs beside the right answers.

    A track stands for the person behind its last few detections: one wrong frame should be undone, but two should
    not, or the model learns to swap back and forth. If several stand for one person, the one with the most evidence
    owns that person, and the others are duplicates that should be neither matched nor reported.

    Args:
        episode: Frames numbered from 0, with detections and ground truth.
        model: The model that is being trained.
        guided: Act on the right answers, and not on the model's.
    """

    def __init__(self, episode: Sequence, model: RelationModel, guided: bool) -> None:
        assert episode.truth is not None
        self.episode, self.guided, self.identities = episode, guided, np.unique(episode.truth.ids)
        self.people = len(self.identities) + 1
        super().__init__(episode.frame_rate, episode.image_size, model)

    def clips(self, length: int) -> list[Clip]:
        """Run the episode, and cut its record into clips of ``length`` frames."""
        episode, clips = self.episode, []
        self.earned = 0.0
        assert episode.truth is not None and episode.detections is not None
        frames = zip(episode.truth.by_frame(episode.frames), episode.detections.by_frame(episode.frames), strict=True)
        for number, (truth, found) in enumerate(frames):
            if number % length == 0:
                self.log: dict[str, list[np.ndarray]] = defaultdict(list)
                self.node_count = self.detection_count = 0
                clips.append(self.log)
            present = self.identities.searchsorted(truth.ids) + 1
            self.true_boxes = np.tile([0.0, 0, 1, 1], (self.people, 1))
            self.present, self.unscored = np.zeros((2, self.people), bool)
            self.true_boxes[present], self.present[present] = truth.boxes, True
            self.unscored[present] = ~np.isin(truth.ids, truth.people().ids)
            self.update(found.boxes, found.scores)
        recall = {"recall": np.array([self.earned / max(len(episode.truth.people()), 1)], np.float32)}
        logs = (log for log in clips if "pair_node" in log)
        return [{name: np.concatenate(parts) for name, parts in log.items()} | recall for log in logs]

    def _columns(self) -> dict[str, Any]:
        return super()._columns() | {
            "recent": np.zeros(self.people),
            "evidence": np.zeros(self.people),
            "node": -1,
            "serial": -1,
        }

    def _match(self, pairs: cues.Pairs, detections: Detections) -> tuple[np.ndarray, np.ndarray]:
        tracks = self.tracks
        person = tracks.recent.argmax(1)
        owner = _best_for_each(person, tracks.evidence[np.arange(len(tracks)), person])
        overlap = iou(decode(motion.anchors(tracks))[:, None], detections.boxes)

        gains = (iou(self.true_boxes[:, None], detections.boxes) - 0.3) * self.present[:, None]
        gains[person[owner]] += 0.2 * overlap[owner] * (gains[person[owner]] > 0)  # in doubt, nothing has changed
        people, found = match_globally(gains)
        self.sources = np.full(len(detections), NOBODY)
        self.sources[found] = people
        self.earned += iou(self.true_boxes[people], detections.boxes[found])[~self.unscored[people]].sum()

        right = np.zeros(overlap.shape)
        own = owner[pairs.track] & (person[pairs.track] == self.sources[pairs.detection])
        spare = ~owner[pairs.track] * (overlap[pairs.track, pairs.detection] - 0.35)
        right[pairs.track, pairs.detection] = np.where(own, 10, spare)
        rows, found = match_globally(right)
        if self.node_count and len(pairs.track):
            self._record_pairs(pairs, rows, found, np.where(owner, person, NOBODY))
        self.detection_count += len(detections)
        self.source_rows = detections.rows
        return (rows, found) if self.guided else super()._match(pairs, detections)

    def _record_pairs(self, pairs: cues.Pairs, rows: np.ndarray, found: np.ndarray, owned: np.ndarray) -> None:
        partner = np.full(len(self.tracks), -1)
        partner[rows] = found
        correct = partner[pairs.track] == pairs.detection
        target, known = self._local(owned), self.present[owned]
        target[pairs.track[correct]] = pairs.offsets[correct]
        # Finding someone again is rare and decides much. What becomes of clutter decides little.
        weight = np.where(owned == NOBODY, 0.3, 1 + np.minimum(6 * self.tracks.gap, 2.5))
        self._record(
            next_node=self.tracks.node.copy(),
            next_hypotheses=pairs.hypotheses,
            next_sizes=pairs.sizes,
            next_target=target,
            next_known=known,
            pair_node=self.tracks.node[pairs.track],
            pair_detection=pairs.detection + self.detection_count,
            pair_offsets=pairs.offsets,
            pair_cues=pairs.cues,
            pair_correct=correct,
            pair_weight=weight[pairs.track].astype(np.float32),
        )

    def _judge(self, graph: cues.Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tracks, seconds = self.tracks, 1 / self.frame_rate
        everyone, seen = np.arange(len(tracks)), np.flatnonzero(tracks.gap == 0)
        source = np.full(len(tracks), NOBODY)
        source[seen] = self.sources[self.source_rows.searchsorted(tracks.row[seen])]
        tracks.evidence *= np.exp(-seconds / EVIDENCE_SECONDS)
        tracks.evidence[seen, source[seen]] += 1
        real = source[seen] != NOBODY
        tracks.recent[seen] *= np.where(real, 0.58, 0.88)[:, None]
        tracks.recent[seen, source[seen]] += np.where(real, 1, 0.1)

        boxes, person = decode(motion.anchors(tracks)), tracks.recent.argmax(1)
        fits = self.present[person] & (iou(boxes, self.true_boxes[person]) > 0.5)
        person = np.where((source != NOBODY) & ~fits, source, person)
        claim = tracks.evidence[everyone, person] + 1000 * (fits | (source != NOBODY))
        wanted = _best_for_each(person, claim) & self.present[person]

        tracks.node = self.node_count + everyone
        tracks.serial = np.where(tracks.serial < 0, self.counters.frames * 10_000 + everyone, tracks.serial)
        self._record(
            nodes=graph.nodes,
            edge_nodes=graph.edges.T + self.node_count,
            edge_cues=graph.edge_cues,
            hypotheses=graph.hypotheses,
            serial=tracks.serial.copy(),
            frame=np.full(len(tracks), self.counters.frames),
            target=self._local(person),
            wanted=wanted,
            scored=~(wanted & self.unscored[person]),
        )
        self.node_count += len(tracks)
        if self.guided:
            return np.zeros((len(tracks), 4)), 0.7 * wanted, np.ones(len(tracks))
        return super()._judge(graph)

    def _local(self, person: np.ndarray) -> np.ndarray:
        """The true box of a person for each track, in that track's local coordinates."""
        offsets = (encode(self.true_boxes[person]) - motion.origins(self.tracks)) / motion.units(self.tracks)
        return (offsets * self.present[person, None]).astype(np.float32)

    def _record(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.log[name].append(array)


def _best_for_each(person: np.ndarray, claim: np.ndarray) -> np.ndarray:
    """Which tracks have the strongest claim on their person."""
    order = np.lexsort((-claim, person))
    best = np.zeros(len(person), bool)
    best[order] = np.diff(person[order], prepend=NOBODY) > 0
    return best
