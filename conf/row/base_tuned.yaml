# @package _global_
defaults:
  - override /model: paper_tuned
