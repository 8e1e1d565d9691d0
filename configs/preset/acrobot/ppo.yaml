# @package _global_
total_steps: 983_040
num_envs: 16
algo:
  minibatch_size: 512
  epochs: 4
  lr: 2.0e-3
  target_kl: null
  advantage_floor: 0
