# @package _global_
gamma: 0.97
total_steps: 2_000_000
network:
  hidden: [128, 128]
algo:
  epochs: 6
  lr: 2.0e-3
  gae_lambda: 0.8
  entropy_coef: 0.02
  reference_coef: 0.05  # one move of many has a small advantage, which a stronger pull would drown
  reference_lag: 0.01
