# @package _global_
# The settings for a finite MDP, which the presets of the named ones build on.
total_steps: 1_000_000
num_envs: 64
network:
  hidden: [64]
algo:
  rollout_steps: 64
  epochs: 2
  minibatch_size: 512
  lr: 0.003
  gae_lambda: 0.8
  normalize_advantages: false
  entropy_coef: 0.03
  entropy_schedule: linear
  target_kl: null
  advantage_floor: 0
