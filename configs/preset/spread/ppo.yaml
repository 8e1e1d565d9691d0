# @package _global_
gamma: 0.9
total_steps: 30_000_000
num_envs: 128
eval:
  episodes: 1000
  periodic_episodes: 100
  times: 5
algo:
  rollout_steps: 25
  minibatch_size: 1200
  epochs: 4
  lr: 2.0e-3
  gae_lambda: 0.8
  entropy_coef: 0.01
  target_kl: null
