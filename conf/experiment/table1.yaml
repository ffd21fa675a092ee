# @package _global_
# The paper's Table 1: Tracktor against RelTracktor and its controls, with the shipped weights.
defaults: [evaluate, _self_]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      row: base,base_tuned,no_edges,rel_15
