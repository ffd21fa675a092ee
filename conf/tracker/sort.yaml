name: sort
_target_: relgraph.tracking.sort.SortTracker
min_confidence: 0.4
start_confidence: 0.6
patience: 2.0
min_overlap: 0.2
min_score: 0.15
