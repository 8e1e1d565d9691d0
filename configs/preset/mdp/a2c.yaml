# @package _global_
# The settings for a finite MDP, which the presets of the named ones build on.
total_steps: 1_000_000
num_envs: 64
network:
  hidden: [64]
algo:
  lr: 0.01
  gae_lambda: 0.8
  entropy_coef: 0.02
  entropy_schedule: linear
