defaults: [/tracker/tracktor@_here_, _self_]
_target_: relgraph.tracking.paper.PaperRelTracktor
