name: hungarian
_target_: relgraph.tracking.frame_to_frame.HungarianTracker
min_confidence: 0.4
start_confidence: 0.7
patience: 1.0
tolerance: 0.3
speed: 0.5
min_score: 0.15
