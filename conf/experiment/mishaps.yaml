# @package _global_
# The shipped relation models' second stage. It starts from model.weights, which experiment=shipped has trained.
defaults: [shipped, _self_]

train:
  steps: 2400
  learning_rate: 0.0012
  fresh_episodes: 0.3
  mishaps: 0.3  # the share of episodes with a blackout, an obstacle, a hidden turn, a replacement or a cut
