defaults: [hungarian, _self_]
name: greedy
_target_: relgraph.tracking.frame_to_frame.GreedyTracker
