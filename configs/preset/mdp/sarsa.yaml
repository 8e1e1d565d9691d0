# @package _global_
# The settings for a finite MDP, which the presets of the named ones build on.
total_steps: 1_000_000
num_envs: 128
algo:
  rollout_steps: 4
