# @package _global_
total_steps: 491_520
num_envs: 16
algo:
  minibatch_size: 512
  epochs: 4
  lr: 3.0e-3
  gae_lambda: 0.98
  target_kl: null
  advantage_floor: 0
