# @package _global_
total_steps: 1_000_000
num_envs: 4
network:
  hidden: [32, 32]
algo:
  rollout_steps: 100 # short rollouts settle for always backing up first, which scores about -130
  gae_lambda: 1.0
  lr: 5.0e-3
  entropy_coef: 0.01
  normalize_advantages: true
