# @package _global_
total_steps: 1_000_000
num_envs: 2
gamma: 0.95
network:
  activation: relu
algo:
  entropy_coef: 0.0
