root: null  # a data set as downloaded, or a folder of sequences; without it, the simulated crowd
validation: null  # a folder of sequences to score on, in which case all of the root is for training
split: auto  # or official, or half
hold_out: []  # sequences that are never trained on
mix: null  # folders under the root with their shares, as in experiment/shipped.yaml
moving: [MOT17-05, MOT17-10, MOT17-11, MOT17-13, ADL-Rundle-8, ETH-, KITTI-13]  # how names of moving cameras begin
simulated: {training: 12, validation: 4, frames: 150}
