# @package _global_
network:
  hidden: [128]
algo:
  rollout_steps: 128
  epochs: 4
  lr: 2.0e-3
  gae_lambda: 0.8
  entropy_coef: 0.01
