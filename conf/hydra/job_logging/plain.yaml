version: 1
formatters:
  plain: {format: "relgraph: %(message)s"}
  timed: {format: "%(asctime)s %(message)s"}
handlers:
  console: {class: logging.StreamHandler, formatter: plain}
  file: {class: logging.FileHandler, formatter: timed, filename: "${hydra.runtime.output_dir}/job.log"}
root: {level: WARNING, handlers: [console, file]}
loggers:
  relgraph: {level: INFO}
disable_existing_loggers: false
