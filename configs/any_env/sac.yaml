# @package _global_
num_envs: 4
network:
  hidden: [128, 128]
  activation: relu
