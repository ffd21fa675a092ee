# @package _global_
# A point of a sweep, on a short schedule: relgraph run -m experiment=d_th model.d_th=5,10,20,30,40 seed=0,1,2
defaults: [relation, _self_]

threads: 1  # the model is small, and a result is then the same under every launcher
train:
  steps: 300
