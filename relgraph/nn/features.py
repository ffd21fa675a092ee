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
    "score_context": 5,  # its probability and log-odds, and its class's usual log-odds, weak share and novelty
    "turnover": 2,  # how the stream's new tracks have fared, and the share of its detections that start one
    "upheaval": 2,  # the shares of settled tracks that were lost in this frame, and of detections that are new
    "lost_with": 1,  # the first of those, in the frame in which this track was lost
    "jolt": 1,  # how far the camera was found to have moved
    "duplicate": 2,  # its largest overlap with a senior track that is seen, and with any that is
    "hidden_behind": 1,  # the largest share of it under a seen track in front
    "class_doubt": 1,  # the share of its detections with another class
    "lifetime": 2,  # its age and the time for which it was seen and believed, both up to 8 seconds
    "named": 1,  # whether it has been reported
    "strain": 2,  # running means of how far its detections lay from the slow filter, along x and y
    "unrest": 5,  # how far the scene's tracks swerve along x and y, how much of that they share, and the evidence
    "stature": 3,  # its height against the ground's at its feet: plain, over the usual deviation, and that deviation
    "doubt": 3,  # how nearly it had no detection, how nearly another, and how nearly its detection had another track
}
EDGE: Features = {
    "offset": 4,  # of the sender's centre and size from the receiver's
    "in_front": 1,
    "relative_velocity": 2,
    "distance": 1,  # Eq. 1
    "covers": 1,  # the share of the receiver under the sender
    "covered": 1,  # and the reverse
    "overlap": 1,
    "seniority": 2,  # whether the sender is the older track, and by how many detections
    "other_class": 1,
    "pace_apart": 1,  # how far their slow filters' velocities differ
    "succession": 2,  # whether the sender began after the receiver was lost, and the reverse
}
APPEARANCE: Features = {
    "appearance_known": 2,  # how many matched and unmatched pairs the stream has compared
    "separation": 1,  # how far apart their similarities lie
    "similarity": 3,  # against the matched pairs', as a likelihood ratio, and on the scale between both
    "similarity_behind": 2,  # that of the track's most similar candidate, and of the detection's
}
PAIR: Features = {
    "step": 4,  # the detection's distance from the track's last one
    "overlaps": 4,  # with the track's anchor, its last detection, and its slow and steady filters
    "score": 3,
    "score_change": 3,  # from the last detection
    "score_deviation": 2,  # from the track's mean
    "gap": 1,
    "interval": 1,
    "place": 1,  # among the track's candidates, by distance
    "probability": 1,
    "jolt": 1,
    "other_class": 2,  # whether the detection's class is another, and for how long the track's has been contradicted
    **APPEARANCE,
    "track_hits": 1,
    # The incumbent is the neighbour, seen in the last frame, who lies most on the detection.
    "incumbent": 4,  # that overlap, its novelty, whether it has been reported, and whether it began after the loss
    "incumbent_apart": 6,  # how far its velocity, its size and its heading from the last detection are from the track's
}
CAMERA: Features = {  # of a motion that the boxes suggest
    "fit": 2,  # of the tracks to the detections, without it and with it
    "usual_fit": 1,  # running means of the first, and of the gain
    "usual_gain": 1,
    "evidence": 1,  # the gain, times the root of the support
    "support": 1,  # how many tracks had a say
    "density": 1,  # detections for each of those
    "interval": 1,
    "novelty": 1,  # the tracks' mean
    "jitter": 1,
    "shift": 2,
    "zoom": 1,
}


def width(features: Features) -> int:
    """The columns of all features together."""
    return sum(features.values())


def by_name(values: Tensor, features: Features) -> dict[str, Tensor]:
    """Each feature's columns of a matrix, such as a graph's ``x`` with :data:`NODE`."""
    return dict(zip(features, values.split(list(features.values()), dim=-1), strict=True))
