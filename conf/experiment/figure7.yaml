# @package _global_
# The paper's Figure 7: AssA against the overlap threshold. These jobs are among those of table2.
defaults: [table2, _self_]

hydra:
  sweeper:
    params:
      row: base,base_tuned,no_edges,rel_20
