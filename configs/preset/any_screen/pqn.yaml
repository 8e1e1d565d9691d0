# @package _global_
# The values usual in the literature, not tuned here.
network:
  hidden: [512]
algo:
  rollout_steps: 32
  value_unit: reward
  lr: 2.5e-4
  epsilon_end: 0.01
