"""The rows that the engine's compiled steps work on. A batch holds its streams' rows end to end.

A *point* is an encoded box: its centre, and the logarithms of its width and height.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from relgraph.nn import features
from relgraph.tracking.stream import track_table
from relgraph.tracking.table import Table

COLUMNS: dict[str, Any] = {
    "scene": 0,  # the place of the track's stream in the batch
    "alive": True,  # false once it has been waited for long enough
    "filters": np.zeros((5, 3, 4)),
    "last": np.zeros(4),  # the point of its last detection
    "correction": np.zeros((3, 2)),  # this frame's, to the steady filter's position and velocity, and what was left
    "drift": np.zeros((2, 3, 2)),  # the scene's and the neighbours' corrections, summed while it is hidden
    "age": 0.0,
    "hits": 1,
    "streak": 1,  # frames seen in a row
    "credit": 0.0,  # seconds seen, weighted by the belief
    "innovation": np.zeros(4),
    "jitter": np.zeros(4),
    "score": np.zeros(features.NODE["score"]),
    "mean_score": np.zeros(features.NODE["mean_score"]),
    "mean_seen": 0.0,
    "point": np.zeros(4),  # where the network puts it
    "belief": 0.0,  # the overlap that this box is expected to earn
    "shown": False,
    "anchor": np.zeros(4),  # where its node stood in the last graph
    "score_context": np.zeros(features.NODE["score_context"]),
    "lost_with": 0.0,
    "votes": 1,  # detections of its class
    "rival": -1,  # the other class that it was last given
    "rival_votes": 0,
    "contradicted": 0,  # detections in a row that had another class
    "strain": np.zeros(2),
    "lost_for": 0.0,  # its gap in the last graph
}
NEW_TRACK = track_table(COLUMNS).default

DETECTION = Table(
    point=np.zeros(4), label=0, row=0, may_start=True, score=COLUMNS["score"], score_context=COLUMNS["score_context"]
).default.dtype

SCENE_COLUMNS: dict[str, Any] = {  # one stream in one step. The running means carry over to the next.
    "seconds": 0.0,  # since the last step
    "interval": 0.0,  # between the detector's runs
    "steps": 0,  # so far, with this one
    "size": np.zeros(2),  # of the image; zeros if unknown
    "tracks": np.zeros(2, np.int64),  # its first row in the batch, and one past its last
    "detections": np.zeros(2, np.int64),
    "scale": 1.0,  # from pixels to the scene in which the median box has the usual height
    "jolt": 0.0,
    "upheaval": np.zeros(2),
    "usual_fit": 0.8,
    "usual_gain": 0.0,
    "newborn": np.zeros(2),  # fading counts of new tracks that were seen again at once, and that were not
    "birth_share": 0.0,
    "swerves": np.zeros((2, 3)),  # fading sums, as ``scene.survey`` keeps them
    "ground": np.zeros(6),
}


def layout(declared: features.Features) -> np.dtype:
    """The type of a row of named features."""
    return np.dtype([(name, np.float32, (width,) * (width > 1)) for name, width in declared.items()])


NODE, EDGE, PAIR, CAMERA = map(layout, (features.NODE, features.EDGE, features.PAIR, features.CAMERA))


def with_features(declared: features.Features, count: int, values: Mapping[str, Any]) -> np.ndarray:
    """Rows of named features, zero where not given. A value is one for all rows, an array, or a list of arrays."""
    rows = np.zeros(count, layout(declared))
    for name, value in values.items():
        if isinstance(value, list):
            value = np.hstack([part.reshape(count, math.prod(part.shape[1:])) for part in value])
        rows[name] = np.reshape(value, rows[name].shape) if np.size(value) == rows[name].size else value
    return rows


def as_matrix(rows: np.ndarray) -> np.ndarray:
    """Rows of named features as the matrix that the network takes, in the same memory."""
    return np.ndarray((len(rows), rows.itemsize // 4), np.float32, rows)
