defaults:
  - _self_
  - data: default
  - detector: compact
  - tracker: relation  # `relgraph track` takes reltracktor for frames that come without boxes
  - model: default
  - trainer: default
  - experiment: null
  - row: null
  - override hydra/job_logging: plain
  - override hydra/hydra_logging: plain

detections: auto  # public, private, or the path of saved detections; auto is public where there are any
offline: false  # link the finished tracks with hindsight, which makes any tracker offline
linker:
  model: linker  # linker_no_edges, or the path of your own checkpoint
  link_threshold: -1.0
  report_threshold: 1.0
interpolate: 0  # fill gaps of up to this many seconds afterwards, which makes any tracker offline
device: null  # of the relation network; by default the CPU, or a GPU for a step with hundreds of tracks

# For `relgraph run` alone.
job: null  # train, evaluate, train_and_evaluate, train_detector, train_groups or train_linker; the experiment says
seed: 0
threads: null  # torch's own choice
cache: null  # for the detector's features and boxes; by default a folder that the sweep's jobs share; false keeps no features

hydra:
  job:
    name: job
  run:
    dir: runs/${hydra.runtime.choices.experiment}/${job_name:}
  sweep:
    dir: runs/${hydra.runtime.choices.experiment}
    subdir: ${job_name:}
  output_subdir: null  # job.json holds the config
  help:
    app_name: relgraph run
    header: "relgraph run [-m] experiment=NAME [key=value ...]\n"
