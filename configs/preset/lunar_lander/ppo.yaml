# @package _global_
total_steps: 409_600
gamma: 0.995
network:
  activation: relu
algo:
  minibatch_size: 256
  epochs: 6
  lr: 2.0e-3
  gae_lambda: 0.97
  target_kl: null
  advantage_floor: 0
