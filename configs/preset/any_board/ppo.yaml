# @package _global_
network:
  board: true
  hidden: [64]
algo:
  minibatch_size: 256
  epochs: 2
  lr: 2.0e-3
  gae_lambda: 0.1
  shared_torso: true
  value_coef: 2.0
