# @package _global_
defaults:
  - override /model: paper_no_edges
