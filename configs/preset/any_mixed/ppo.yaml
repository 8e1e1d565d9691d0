# @package _global_
total_steps: 2_000_000
network:
  hidden: [128, 128]
algo:
  epochs: 2
  lr: 1.0e-3
  gae_lambda: 0.9
  entropy_coef: 0.1
  entropy_schedule: linear
  reference_coef: 0.5
