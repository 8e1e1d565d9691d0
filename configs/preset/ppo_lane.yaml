# @package _global_
total_steps: 4_000_000
num_envs: 128
normalize:
  observations: true
eval:
  episodes: 1000
  periodic_episodes: 50
algo:
  rollout_steps: 64
  minibatch_size: 1024
  epochs: 2
  lr: 2.0e-3
  entropy_coef: 0.01
  entropy_schedule: linear
