defaults: [paper, _self_]
name: paper_no_edges
edges: false
