"""The trackers of Roboflow's `trackers` package, on the same boxes as ours. Needs the `peers` extra."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import supervision
import trackers
from scipy.special import expit

from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.evaluation.tracking import evaluate

ACTIVATION, HIGH = "track_activation_threshold", "high_conf_det_threshold"
PEERS = {
    "SORT": (trackers.SORTTracker, [ACTIVATION]),
    "ByteTrack": (trackers.ByteTrackTracker, [ACTIVATION, HIGH]),
    "OC-SORT": (trackers.OCSORTTracker, [HIGH]),
    "BoT-SORT": (partial(trackers.BoTSORTTracker, enable_cmc=False), [ACTIVATION, HIGH]),
    "C-BIoU": (trackers.CBIoUTracker, [ACTIVATION, HIGH]),
}


def best_peer(sequences: list[Sequence]) -> dict[str, float | str]:
    """The best HOTA of any peer. Tuning tries six more settings on these very sequences, which flatters the peers."""
    runs = []
    for name, (kind, thresholds) in PEERS.items():
        for settings in [{}, *_grid(thresholds)]:
            tracks = {each.name: _track(kind(frame_rate=each.frame_rate, **settings), each) for each in sequences}
            runs.append({"peer": name, "HOTA": evaluate(sequences, tracks)["COMBINED"]["HOTA"]})
    return max(runs, key=lambda run: run["HOTA"])


def bot_sort(sequence: Sequence) -> BoxTable:
    """BoT-SORT's tracks with its defaults, and with no scores."""
    return _track(PEERS["BoT-SORT"][0](frame_rate=sequence.frame_rate), sequence)


def _grid(thresholds: list[str]) -> Iterator[dict[str, float]]:
    for score, frames in product((0.3, 0.6, 0.8), (30, 60)):
        yield {"lost_track_buffer": frames} | {name: score + 0.1 * (name == ACTIVATION) for name in thresholds}


def _track(tracker, sequence: Sequence) -> BoxTable:
    """Peers expect probabilities, so flags become 1 and margins go through a sigmoid."""
    scores, tables = sequence.detections.scores, []
    flags, margins = np.isin(scores, (0, 1)).all(), scores.min() < 0 or scores.max() > 1
    for number, found in zip(sequence.frames, sequence.detections.by_frame(sequence.frames), strict=True):
        confidence = np.ones(len(found)) if flags else expit(2 * found.scores) if margins else found.scores
        kept = confidence >= 0.1
        answer = tracker.update(supervision.Detections(found.boxes[kept], confidence=confidence[kept]))
        if len(answer):
            named = answer.tracker_id >= 0
            tables.append(BoxTable.of(number, answer.xyxy[named], answer.tracker_id[named] + 1))
    return BoxTable.concatenate(tables)
