# @package _global_
network:
  board: true
  hidden: [64]
algo:
  rollout_steps: 16
  minibatch_size: 256
  epochs: 2
  lr: 2.0e-3
  gae_lambda: 0.3
  entropy_coef: 0.12
