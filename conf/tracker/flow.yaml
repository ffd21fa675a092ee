# Offline: it sees the whole sequence before it answers.
name: flow
_target_: relgraph.tracking.flow.FlowTracker
min_confidence: 0.3
even_confidence: 0.35
entry_cost: 7.0
exit_cost: 7.0
miss_cost: 1.0
longest_gap: 3.0
smoothing: 0.15
min_score: 0.15
