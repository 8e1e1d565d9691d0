# @package _global_
total_steps: 6_000_000
num_envs: 64
normalize:
  rewards: false
eval:
  episodes: 1000
  periodic_episodes: 32
network:
  activation: relu
algo:
  rollout_steps: 16
  gae_lambda: 0.9
  lr: 2.0e-3
  entropy_coef: 0.02
  entropy_schedule: linear
  normalize_advantages: true
