# @package _global_
total_steps: 100_000
num_envs: 1
network:
  activation: relu
