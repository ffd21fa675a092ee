# @package _global_
# Static against moving cameras, which data.moving tells apart. The jobs are those of figure7.
defaults: [figure7]
