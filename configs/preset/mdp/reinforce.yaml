# @package _global_
# The settings for a finite MDP, which the presets of the named ones build on.
total_steps: 1_200_000
num_envs: 16
network:
  hidden: [64]
algo:
  lr: 0.01
  entropy_coef: 0.02
  entropy_schedule: linear
