defaults: [/tracker/relation@_here_, _self_]
_target_: relgraph.tracking.reltracktor.RelTracktor
start_score: 0.95
public_start_score: 0.6
keep_score: 0.5
