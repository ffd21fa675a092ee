# @package _global_
# Trains the relation tracker, or with model=paper the paper's RelTracktor, and scores it.
job: train_and_evaluate
train:  # a null is the model's own schedule
  steps: null
  batch_size: null
  learning_rate: null
  fresh_episodes: null
