"""The camera's motion as each stream's boxes suggest it, for the network to accept or refuse."""

import math
from typing import NamedTuple

import numpy as np

from relgraph.compiled import compiled
from relgraph.motion.constellation import find_motion
from relgraph.tracking.relation.records import CAMERA

VOTERS = 32  # tracks, at most
LEAST_GAIN = 0.08  # in fit, for a motion to be proposed


class Proposals(NamedTuple):
    """The streams for which a motion is proposed, with each motion and its features, and all anchors before it."""

    streams: np.ndarray
    motions: np.ndarray
    features: np.ndarray
    anchors: np.ndarray


def propose(tracks: np.ndarray, anchors: np.ndarray, detections: np.ndarray, scenes: np.ndarray) -> Proposals:
    """Look for the camera in each stream whose tracks are not where their detections are."""
    streams, motions, features = (
        np.empty(len(scenes), np.int64),
        np.empty((len(scenes), 3)),
        np.zeros(len(scenes), CAMERA),
    )
    count = _propose(streams, motions, features, tracks, anchors, detections["point"].copy(), scenes)
    return Proposals(streams[:count], motions[:count], features[:count], anchors)


@compiled
def _propose(
    streams: np.ndarray,
    motions: np.ndarray,
    features: np.ndarray,
    tracks: np.ndarray,
    anchors: np.ndarray,
    points: np.ndarray,
    scenes: np.ndarray,
) -> int:
    expected, weights, count = np.empty((VOTERS, 4)), np.empty(VOTERS), 0
    for index, scene in enumerate(scenes):
        rows = [
            row for row in range(scene.tracks[0], scene.tracks[1]) if tracks[row].streak and tracks[row].belief > 0.2
        ]
        found, voters = points[scene.detections[0] : scene.detections[1]], min(len(rows), VOTERS)
        if voters < 2 or len(found) < 2:
            continue
        for place in range(1, len(rows)):  # from left to right, so that the order of the rows decides nothing
            while place and anchors[rows[place - 1], 0] > anchors[rows[place], 0]:
                rows[place - 1], rows[place], place = rows[place], rows[place - 1], place - 1
        support = novelty = jitter = x = y = height = 0.0
        for place in range(voters):
            row = rows[place * len(rows) // voters]
            track = tracks[row]
            for axis in range(4):
                expected[place, axis] = anchors[row, axis]
            weights[place] = track.belief * (1 - 0.5 / track.hits)
            support, novelty, jitter = support + weights[place], novelty + 1 / track.hits, jitter + track.jitter[0]
            x, y, height = x + anchors[row, 0], y + anchors[row, 1], height + math.exp(anchors[row, 3])
        motion, before, after = find_motion(expected[:voters], weights[:voters], found)

        if after - before > LEAST_GAIN:
            streams[count], own = index, features[count]
            motions[count, 0], motions[count, 1], motions[count, 2] = motion
            own.fit[0], own.fit[1] = 4 * before - 2, 4 * after - 2
            own.usual_fit, own.usual_gain = 4 * scene.usual_fit - 2, 8 * scene.usual_gain
            own.evidence, own.support = (after - before) * math.sqrt(support), math.log(support)
            own.density, own.interval = math.log(len(found) / len(rows)), math.log(10 * scene.seconds)
            own.novelty, own.jitter = 2 * novelty / voters, math.log(0.1 + 10 * jitter / voters)
            for axis, total in enumerate((x, y)):
                own.shift[axis] = math.log(1 + 10 * abs((motion[0] - 1) * total + voters * motion[1 + axis]) / height)
            own.zoom = math.log(1 + 30 * abs(motion[0] - 1))
            count += 1
        rate = max(1 / scene.steps, 0.1)
        scene.usual_fit += rate * (before - scene.usual_fit)
        scene.usual_gain += rate * (after - before - scene.usual_gain)
    return count
