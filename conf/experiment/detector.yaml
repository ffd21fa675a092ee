# @package _global_
# Trains the compact detector on all frames under data.root.
job: train_detector
train:
  photos: null
  backbone: timm/resnet18.tv_in1k
  steps: 9000
  batch_size: 6
  learning_rate: 6e-4

hydra:
  run:
    dir: runs/detector
