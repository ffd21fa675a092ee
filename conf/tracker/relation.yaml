name: relation
_target_: relgraph.tracking.relation.RelationTracker
needs_model: true
report_threshold: 1.0
debut_threshold: 1.5
match_threshold: -0.5
patience: 4.0
min_score: 0.15
