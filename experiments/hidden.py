"""How well hidden people are placed, apart from matching: the trackers are told whose each detection is."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from relgraph.boxes import iou
from relgraph.data.sequence import Sequence
from relgraph.motion.kalman import POSITION, KalmanFilter, decode, encode
from relgraph.relations import RelationObserver
from relgraph.tracking.matching import match_globally, unmatched
from relgraph.tracking.table import Table

GAPS = [0, 0.5, 1, 1.5, 2]  # seconds since the last detection
_GRID = np.array(list(product((0.3, 3, 30, 300), (0.3, 3, 30), (0, 0.5), (0.03, 1), (0, 1))))[..., None]
_CENTRE = np.array([True, True, False, False])
RIVALS = KalmanFilter(  # 96 filters, with and without a velocity for the size
    acceleration=np.where(_CENTRE, _GRID[:, 0], 0.02 * _GRID[:, 4]),
    diffusion=np.where(_CENTRE, _GRID[:, 1], _GRID[:, 3]),
    damping=_GRID[:, 2],
    initial_speed=np.where(_CENTRE, 150, 0.2 * _GRID[:, 4]),
)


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
    observer, keys, rows = RelationObserver(sequence.frame_rate, sequence.image_size, model=model, groups=False), [], []
    rivals = Table(person=0, state=np.zeros((5, len(_GRID), 4)))
    tables = (table.by_frame(sequence.frames) for table in (sequence.scored_truth(), sequence.detections))
    for number, truth, detections in zip(sequence.frames, *tables, strict=True):
        people, found = match_globally(iou(truth.boxes[:, None], detections.boxes) - 0.5)
        ids, points = truth.ids[people], encode(detections.boxes[found])[:, None].repeat(len(_GRID), axis=1)
        observer.update(ids, detections.boxes[found], scores=detections.scores[found])
        tracks = observer.stream.tracks

        rivals.keep(np.isin(rivals.person, observer.identities[tracks.age > 0]))
        _, known, seen = np.intersect1d(rivals.person, ids, return_indices=True)
        RIVALS.predict(rivals.state, 1 / sequence.frame_rate)
        RIVALS.correct(rivals.state, known, points[seen])
        new = unmatched(len(ids), seen)
        rivals.append(len(new), person=ids[new], state=RIVALS.start(points[new]))

        for person, track, true in zip(
            *np.intersect1d(observer.identities, truth.ids, return_indices=True), strict=True
        ):
            if tracks.gap[track] > 0:
                guesses = decode(np.vstack([tracks.point[track], rivals.state[rivals.person == person, POSITION][0]]))
                keys.append((sequence.name, number, person))
                rows.append([round(tracks.gap[track], 6), *iou(guesses, truth.boxes[true])])
    index = pd.MultiIndex.from_tuples(keys, names=["sequence", "frame", "person"])
    return pd.DataFrame(rows, index, ["gap", "model", *range(len(_GRID))])
