# A null is the checkpoint's own value, or in training the model's default.
defaults:
  - override /tracker@_global_.tracker: reltracktor

name: paper
weights: null  # the path of your own checkpoint
d_th: null
# These are fixed once a model is trained.
channels: null
edges: null
encoder: null
