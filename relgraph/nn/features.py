"""The relation model's inputs: each feature's name and width, in the order of the columns.

A checkpoint stores these names. Features are only ever added, and weights without one get zero columns for it.
``relgraph.tracking.relation.features`` computes them. Lengths are in units of the track's own box.
"""

from collections.abc import Mapping

from torch import Tensor

Features = Mapping[str, int]

NODE: Features = {
    "innovation": 4,  # of the agile Kalman filter in this frame
    "jitter": 4,  # the running mean of its size
    "hypotheses": 12,  # where the slow filter, the steady filter and the last detection put the box
    "drifts": 4,  # how far the whole scene and the neighbours have strayed while the track was hidden
    "velocities": 12,  # of the three filters
    "seen": 1,
    "gap": 1,  # the time since it was seen
    "age": 1,
    "novelty": 1,  # falls with each detection
    "interval": 1,  # the time since the last frame
    "stream_novelty": 1,  # falls with each frame
    "height": 1,  # against the stream's median
    "aspect": 1,
    "returned": 1,  # seen now, but not in the last frame
    "size_known": 1,  # whether the image's size is
    "borders": 4,  # how near each of them is
    "score": 5,  # the last detection's rank, level and log-odds, the stream's mean level, and whether it has scores
    "mean_score": 3,  # running means of the first three
    "mean_seen": 1,
}
EDGE: Features = {
    "offset": 4,  # of the sender's centre and size from the receiver's
    "in_front": 1,
    "relative_velocity": 2,
    "distance": 1,  # Eq. 1
    "covers": 1,  # the share of the receiver under the sender
    "covered": 1,  # and the reverse
    "overlap": 1,
}
PAIR: Features = {
    "step": 4,  # the detection's distance from the track's last one
    "overlaps": 4,  # with the track's anchor, its last detection, and its slow and steady filters
    "score": 3,
    "score_change": 3,  # from the last detection
    "score_deviation": 2,  # from the track's mean
    "gap": 1,
}


def width(features: Features) -> int:
    """The columns of all features together."""
    return sum(features.values())


def by_name(values: Tensor, features: Features) -> dict[str, Tensor]:
    """Each feature's columns of a matrix, such as a graph's ``x`` with :data:`NODE`."""
    return dict(zip(features, values.split(list(features.values()), dim=-1), strict=True))
