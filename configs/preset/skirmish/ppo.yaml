# @package _global_
gamma: 0.98
total_steps: 10_000_000
num_envs: 256
eval:
  episodes: 1000
  periodic_episodes: 1000
  times: 5
network:
  activation: relu
algo:
  rollout_steps: 32
  minibatch_size: 2048
  epochs: 2
  lr: 3.0e-3
  gae_lambda: 0.9
  entropy_coef: 0.01
  entropy_schedule: linear
  target_kl: null
