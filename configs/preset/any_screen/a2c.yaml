# @package _global_
# The values usual in the literature, not tuned here.
network:
  hidden: [512]
algo:
  rollout_steps: 5
  lr: 2.5e-4
  gae_lambda: 1.0
  entropy_coef: 0.01
