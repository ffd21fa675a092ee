# @package _global_
defaults:
  - override /tracker: tracktor

job: evaluate
