"""The right answers for a batch of streams, from their ground truth.

A track stands for the object behind its last few detections: one wrong frame should be undone, but two should not, or
the model learns to swap back and forth. If several stand for one object, the one with the most evidence owns it, and
the others are duplicates that should be neither matched nor reported.
"""

from typing import NamedTuple

import numpy as np

from relgraph.boxes import iou
from relgraph.compiled import compiled
from relgraph.motion.constellation import as_warp
from relgraph.motion.kalman import decode, warp_points
from relgraph.tracking.relation import geometry, motion
from relgraph.tracking.relation.assignment import assign
from relgraph.tracking.relation.engine import Candidates, Step

Labels = dict[str, np.ndarray]
NOBODY = 0  # the object behind a false detection; real ones count from 1 in each stream
LEAST_OVERLAP = 0.3  # of a detection with its object
EVIDENCE_SECONDS = 0.7


class Truth(NamedTuple):
    """One frame's true objects, by stream and number: their points, which are there, and which count."""

    points: np.ndarray
    present: np.ndarray
    scored: np.ndarray


class Oracle:
    """Follows the engine's table of tracks, and knows which object each stands for.

    Args:
        objects: The most in any stream, ``NOBODY`` included.

    Attributes:
        sources: The object behind each detection of this frame.
        earned: Each detection's overlap with that object, if it counts.
    """

    def __init__(self, objects: int) -> None:
        self.recent, self.evidence = np.zeros((2, 0, objects))
        self.sources, self.earned = np.zeros(0, np.int64), np.zeros(0)

    def keep(self, rows: np.ndarray) -> None:
        """Drop the other tracks."""
        self.recent, self.evidence = self.recent[rows], self.evidence[rows]

    def label_pairs(self, candidates: Candidates, truth: Truth) -> tuple[np.ndarray, Labels, Labels]:
        """Each track's right detection or -1, the labels of the tracks, and those of the pairs."""
        tracks, (track, detection) = candidates.tracks, candidates.pair_index
        scene, own = tracks["scene"], self.recent.argmax(1) * tracks["alive"]
        owned = own * _best_for_each(scene, own, self.evidence[np.arange(len(own)), own])
        anchors, found = decode(candidates.anchors), decode(candidates.detections["point"])
        self._explain(candidates, truth, owned, anchors, found)

        is_own = (owned[track] != NOBODY) & (owned[track] == self.sources[detection])
        spare = (owned[track] == NOBODY) * (iou(anchors[track], found[detection]) - 0.35)
        partners = assign(candidates.pair_index, np.where(is_own, 10, spare), len(tracks), len(found))
        points, known = truth.points[scene, owned], truth.present[scene, owned]
        points[partners >= 0] = candidates.detections["point"][partners[partners >= 0]]
        # Finding an object again is rare and decides much. What becomes of clutter decides little.
        weight = np.where(owned == NOBODY, 0.3, 1 + np.minimum(6 * tracks["gap"], 2.5)).astype(np.float32)
        of_tracks = {"next_target": _local(tracks, points, known), "next_known": known}
        return partners, of_tracks, {"pair_correct": partners[track] == detection, "pair_weight": weight[track]}

    def label_camera(self, candidates: Candidates, truth: Truth) -> np.ndarray:
        """How much overlap with their objects the tracks gain by each motion of the camera that was proposed."""
        proposals, own, gains = candidates.camera, self.recent.argmax(1), []
        for stream, moved in zip(proposals.streams, proposals.motions, strict=True):
            rows = np.arange(*candidates.scenes["tracks"][stream])
            rows = rows[truth.present[stream, own[rows]] & (candidates.tracks["streak"][rows] > 0)]
            anchors = proposals.anchors[rows]
            before, after = iou(
                decode(np.stack([anchors, warp_points(anchors, as_warp(moved))])),
                decode(truth.points[stream, own[rows]]),
            )
            gains.append((after - before).sum() / max(len(rows), 2))
        return np.array(gains, np.float32)

    def label_nodes(self, step: Step, truth: Truth) -> Labels:
        """Take in what the step matched. Returns each track's true box, and whether it should be reported.

        A track that stands in for another, which has more evidence for the object, would cost a switch if it were.
        """
        tracks, scene, seen = step.tracks, step.tracks["scene"], np.flatnonzero(step.matches >= 0)
        source, none = np.append(self.sources, NOBODY)[step.matches], np.zeros((1, self.recent.shape[1]))
        self.recent, self.evidence = (np.concatenate([old, none])[step.origins] for old in (self.recent, self.evidence))
        self.evidence *= np.exp(-step.scenes["seconds"][scene, None] / EVIDENCE_SECONDS)
        self.evidence[seen, source[seen]] += 1
        real = source[seen] != NOBODY
        self.recent[seen] *= np.where(real, 0.58, 0.88)[:, None]
        self.recent[seen, source[seen]] += np.where(real, 1, 0.1)

        own = self.recent.argmax(1)
        fits = truth.present[scene, own] & (iou(decode(motion.anchors(tracks)), decode(truth.points[scene, own])) > 0.5)
        own = np.where((source != NOBODY) & ~fits, source, own)
        evidence, present = self.evidence[np.arange(len(own)), own], truth.present[scene, own]
        wanted = _best_for_each(scene, own, evidence + 1000 * (fits | (source != NOBODY))) & present
        most = np.zeros(truth.present.shape)
        np.maximum.at(most, scene, self.evidence * (tracks["id"] > 0)[:, None])
        stands_in = wanted & (evidence < most[scene, own] / 2)
        target = _local(tracks, truth.points[scene, own], present)
        scored = ~wanted | truth.scored[scene, own]
        return {"target": target, "wanted": wanted, "stands_in": stands_in, "scored": scored}

    def _explain(
        self, candidates: Candidates, truth: Truth, owned: np.ndarray, anchors: np.ndarray, found: np.ndarray
    ) -> None:
        """Give detections their objects. In doubt, nothing has changed: an object gets the one nearer its track."""
        index, overlaps = _overlapping(truth.points, truth.present, candidates.detections, candidates.scenes)
        expected = np.zeros((*truth.present.shape, 4))
        expected[candidates.tracks["scene"], owned] = anchors
        gains = overlaps - LEAST_OVERLAP + 0.2 * iou(expected.reshape(-1, 4)[index[0]], found[index[1]])
        chosen = assign(index, gains, truth.present.size, len(found))[index[0]] == index[1]
        objects, detections = index[:, chosen]
        self.sources, self.earned = np.full(len(found), NOBODY), np.zeros(len(found))
        self.sources[detections] = objects % truth.present.shape[1]
        self.earned[detections] = overlaps[chosen] * truth.scored.ravel()[objects]


@compiled
def _overlapping(
    points: np.ndarray, present: np.ndarray, detections: np.ndarray, scenes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The objects, numbered through all streams, and the detections that overlap enough, with their overlaps."""
    most = len(detections) * present.shape[1]
    index, overlaps, count = np.empty((2, most), np.int64), np.empty(most), 0
    boxes = [geometry.corners(detection.point) for detection in detections]
    for stream, scene in enumerate(scenes):
        for number in range(present.shape[1]):
            box = geometry.corners(points[stream, number])
            for row in range(scene.detections[0], scene.detections[1] * present[stream, number]):
                overlaps[count] = geometry.iou(box, boxes[row])
                if overlaps[count] > LEAST_OVERLAP:
                    index[0, count], index[1, count] = stream * present.shape[1] + number, row
                    count += 1
    return index[:, :count].copy(), overlaps[:count]


def _best_for_each(scene: np.ndarray, own: np.ndarray, claim: np.ndarray) -> np.ndarray:
    """Which tracks have the strongest claim on their object."""
    order = np.lexsort((-claim, own, scene))
    best = np.zeros(len(own), bool)
    best[order] = np.diff((scene * 2**32 + own)[order], prepend=-1) > 0
    return best & (own != NOBODY)


def _local(tracks: np.ndarray, points: np.ndarray, known: np.ndarray) -> np.ndarray:
    return (motion.to_local(tracks, points) * known[:, None]).astype(np.float32)
