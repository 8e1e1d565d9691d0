# @package _global_
gamma: 0.98  # with no bootstrapping, a shorter horizon is what keeps the returns' noise down
total_steps: 24_000_000
num_envs: 4
normalize:
  rewards: false
eval:
  episodes: 1000
  periodic_episodes: 32
network:
  activation: relu
algo:
  lr: 5.0e-3
  entropy_coef: 0.02
  entropy_schedule: linear
  normalize_advantages: true
