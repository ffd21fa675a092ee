# @package _global_
# Trains the shipped group model on folders under data.root whose sequences have a groups.txt.
job: train_groups
threads: 1
data:
  mix:
    eth: {folder: fit/groups/seq_eth, share: 0.15}
    ucy: {folder: fit/groups/students03, share: 0.3}
    cad: {folder: fit/groups-cad, share: 0.55}
train:
  steps: 800
  batch_size: 10
  learning_rate: 0.01
  clips: 800
  simulated: 0.27  # the share of the clips
  drawn: [seq_eth, students03]  # whose boxes were drawn through this camera, and are filmed again through others
  camera: {height: 7, distance: 22, focal: 1500}

hydra:
  run:
    dir: runs/groups
