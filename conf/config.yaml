defaults:
  - _self_
  - data: default
  - trainer: default
  - experiment: null

seed: 0

hydra:
  run:
    dir: runs/${hydra:runtime.choices.experiment}
