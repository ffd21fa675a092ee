"""How well hidden people are placed, apart from matching: the trackers are told whose each detection is."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from relgraph.boxes import iou
from relgraph.data.sequence import Sequence
from relgraph.motion.kalman import POSITION, KalmanFilter, decode, encode
from relgraph.tracking.matching import match_globally
from relgraph.tracking.relation import RelationTracker

GAPS = [0, 0.5, 1, 1.5, 2]  # seconds since the last detection
_GRID = np.array(list(product((0.3, 3, 30, 300), (0.3, 3, 30), (0, 0.5), (0.03, 1), (0, 1))))[..., None]
_CENTRE = np.array([True, True, False, False])
RIVALS = KalmanFilter(  # 96 filters, with and without a velocity for the size
    acceleration=np.where(_CENTRE, _GRID[:, 0], 0.02 * _GRID[:, 4]),
    diffusion=np.where(_CENTRE, _GRID[:, 1], _GRID[:, 3]),
    damping=_GRID[:, 2],
    initial_speed=np.where(_CENTRE, 150, 0.2 * _GRID[:, 4]),
)


class Told(RelationTracker):
    """Takes ``people`` as the identities of the next boxes, reports every track, and runs the rival filters beside."""

    def _columns(self):
        return super()._columns() | {"person": 0, "rivals": np.zeros((5, len(_GRID), 4))}

    def _match(self, pairs, detections):
        rows, found = np.intersect1d(self.tracks.person, self.people[detections.rows], return_indices=True)[1:]
        RIVALS.predict(self.tracks.rivals, 1 / self.frame_rate)
        RIVALS.correct(self.tracks.rivals, rows, encode(detections.boxes[found])[:, None])
        return rows, found

    def _start(self, detections, **columns):
        rivals = RIVALS.start(encode(detections.boxes)[:, None].repeat(len(_GRID), axis=1))
        super()._start(detections, person=self.people[detections.rows], rivals=rivals, **columns)

    def _report(self, shown, boxes, scores):
        return super()._report(np.ones_like(shown), boxes, scores)


def hidden_overlaps(sequences: list[Sequence]) -> dict[str, dict[str, float]]:
    """Mean IoU with the true box by gap, for both shipped models and for the filter that does best on these data."""
    tables = {
        model: pd.concat([_overlaps(replace(each, name=str(index)), model) for index, each in enumerate(sequences)])
        for model in ("default", "no_edges")
    }
    both = tables["default"].join(tables["no_edges"]["model"].rename("no_edges"), how="inner")
    long = both[both["gap"].between(0.5, 2, "right")]
    rival = long[list(range(len(_GRID)))].mean().idxmax()
    columns = {"model": "default", "no_edges": "no_edges", rival: "kalman"}
    groups = {str(gap): rows for gap, rows in both.groupby(pd.cut(both["gap"], GAPS), observed=True)}
    return {
        gap: {"boxes": len(rows)} | rows[list(columns)].mean().rename(columns).round(3).to_dict()
        for gap, rows in (groups | {"(0.5, 2.0]": long}).items()
    }


def _overlaps(sequence: Sequence, model: str) -> pd.DataFrame:
    tracker, keys, rows = Told(sequence.frame_rate, sequence.image_size, model), [], []
    tables = (table.by_frame(sequence.frames) for table in (sequence.truth.people(), sequence.detections))
    for number, truth, detections in zip(sequence.frames, *tables, strict=True):
        people, found = match_globally(iou(truth.boxes[:, None], detections.boxes) - 0.5)
        tracker.people = truth.ids[people]
        boxes, tracks = tracker.update(detections.boxes[found], detections.scores[found]).boxes, tracker.tracks
        for person, track, true in zip(*np.intersect1d(tracks.person, truth.ids, return_indices=True), strict=True):
            if tracks.gap[track] > 0:
                guesses = np.vstack([boxes[track], decode(tracks.rivals[track, POSITION])])
                keys.append((sequence.name, number, person))
                rows.append([round(tracks.gap[track], 6), *iou(guesses, truth.boxes[true])])
    index = pd.MultiIndex.from_tuples(keys, names=["sequence", "frame", "person"])
    return pd.DataFrame(rows, index, ["gap", "model", *range(len(_GRID))])
