defaults: [paper, _self_]
name: paper_tuned
encoder: false
