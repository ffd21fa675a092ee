defaults: [/tracker/relation@_here_, _self_]
_target_: relgraph.tracking.reltracktor.RelTracktor
