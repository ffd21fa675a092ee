# The model decides which RelTracktor this is, and so which settings it has.
defaults:
  - reltracktor_with@_here_: ${model}
  - _self_

name: reltracktor
needs_model: true
