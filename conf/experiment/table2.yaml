# @package _global_
# The paper's Table 2: the threshold d_th, beside the controls.
defaults: [relation, _self_]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2
      row: base,base_tuned,no_edges,rel_5,rel_10,rel_20,rel_30,rel_40
