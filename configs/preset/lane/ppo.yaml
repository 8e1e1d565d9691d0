# @package _global_
total_steps: 5_000_000
num_envs: 128
normalize:
  rewards: false
eval:
  episodes: 1000
  periodic_episodes: 32
network:
  activation: relu
algo:
  rollout_steps: 32
  minibatch_size: 512
  epochs: 1
  gae_lambda: 0.9
  lr: 3.0e-3
  entropy_coef: 0.02
  entropy_schedule: linear
  target_kl: null
  advantage_floor: 0
