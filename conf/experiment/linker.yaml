# @package _global_
# Trains the shipped link models on the tracks that `model` and the classic trackers make of the shipped models' data.
defaults: [shipped, _self_]

job: train_linker
train:
  edges: true  # false is the control, in which no piece knows of its neighbours
