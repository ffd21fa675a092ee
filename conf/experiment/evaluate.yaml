# @package _global_
# Scores a tracker as it is, with shipped weights or model.weights.
job: evaluate
