# @package _global_
total_steps: 640_000
num_envs: 16
gamma: 0.95
network:
  activation: relu
algo:
  rollout_steps: 5
  gae_lambda: 0.8
  entropy_coef: 0.0
