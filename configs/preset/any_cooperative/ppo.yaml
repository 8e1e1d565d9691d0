# @package _global_
gamma: 0.95  # a higher one leans on values beyond a short time limit, which nothing checks
total_steps: 1_500_000
network:
  hidden: [128, 128]
algo:
  epochs: 6
  lr: 2.0e-3
  gae_lambda: 0.8
  entropy_coef: 0.01
