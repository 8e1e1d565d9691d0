# @package _global_
total_steps: 100_000
num_envs: 4
network:
  activation: relu
algo:
  rollout_steps: 4
  gradient_steps: 4
  lr: 2.0e-3
  n_step: 5
