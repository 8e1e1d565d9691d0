# @package _global_
normalize:
  observations: false  # standardising would make the rarest flags the loudest inputs
network:
  activation: relu
algo:
  lr: 2.0e-3  # few flags are on at a time, so a step moves the outputs less
  gae_lambda: 0.8
