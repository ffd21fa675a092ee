defaults: [default, _self_]
name: no_edges
edges: false
scene: false
