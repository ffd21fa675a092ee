# @package _global_
defaults:
  - override /model: paper

model: {d_th: 10}
