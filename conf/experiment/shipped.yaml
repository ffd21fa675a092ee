# @package _global_
# Trains the shipped relation models on folders under data.root. A share of 0 leaves its folder out.
defaults: [relation, _self_]

job: train
data:
  mix:
    dpm: {folder: fit/mot17-dpm, share: 0.1}
    frcnn: {folder: fit/mot17-frcnn, share: 0.12}
    sdp: {folder: fit/mot17-sdp, share: 0.09}
    yolox: {folder: fit/mot17-yolox, share: 0.17}
    compact: {folder: fit/compact, share: 0.05}
    groups: {folder: fit/groups, share: 0.03}
    cars: {folder: fit/kitti-cars, share: 0.11}
    dance: {folder: DanceTrack/train, share: 0.26}
    sports: {folder: SportsMOT/train, share: 0.07}
