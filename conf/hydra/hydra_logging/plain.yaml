version: 1
formatters:
  plain: {format: "relgraph: %(message)s"}
handlers:
  console: {class: logging.StreamHandler, formatter: plain}
root: {level: INFO, handlers: [console]}
disable_existing_loggers: false
