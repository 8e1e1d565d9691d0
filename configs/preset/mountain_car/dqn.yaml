# @package _global_
total_steps: 120_000
num_envs: 1
gamma: 0.98
network:
  activation: relu
algo:
  rollout_steps: 32
  gradient_steps: 8
  lr: 3.0e-3
  buffer_size: 20_000
  n_step: 5
  double: false
  dueling: false
  epsilon_fraction: 0.05
