# @package _global_
total_steps: 1_000_000
num_envs: 128
normalize:
  observations: true
  rewards: false
eval:
  episodes: 500
  periodic_episodes: 100
network:
  hidden: [256, 256]
  activation: relu
algo:
  rollout_steps: 16
  minibatch_size: 256
  epochs: 3
  gae_lambda: 0.8
  lr: 1.5e-3
  entropy_coef: 0.05
