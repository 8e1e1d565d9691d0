# @package _global_
total_steps: 100_000
num_envs: 2
gamma: 0.995
network:
  activation: relu
algo:
  rollout_steps: 16
  gradient_steps: 12
  buffer_size: 50_000
  target_sync_steps: 250
  n_step: 5
  huber_delta: 0.1
  epsilon_fraction: 0.1
