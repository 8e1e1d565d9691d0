# @package _global_
# The settings for a finite MDP, which the presets of the named ones build on.
total_steps: 400_000
num_envs: 64
network:
  hidden: [64]
algo:
  lr: 0.003
  minibatch_size: 128
  buffer_size: 200_000
  target_sync_steps: 1000
  epsilon_end: 0.2
  epsilon_fraction: 0.5
