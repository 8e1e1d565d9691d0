# @package _global_
network:
  hidden: [128]
algo:
  rollout_steps: 32
  value_unit: reward
