# @package _global_
total_steps: 100_000
num_envs: 4
network:
  activation: relu
algo:
  rollout_steps: 8
  gradient_steps: 8
  lr: 2.0e-3
  target_sync_steps: 200
  n_step: 2
  epsilon_end: 0.2
  epsilon_fraction: 0.1
