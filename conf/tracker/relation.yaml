name: relation
_target_: relgraph.tracking.relation.RelationTracker
report_threshold: 0.42
debut_threshold: 0.5
match_threshold: -0.5
patience: 3.0
