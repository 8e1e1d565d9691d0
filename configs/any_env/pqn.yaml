# @package _global_
num_envs: 128
network:
  hidden: [128, 128]
  activation: relu
  layer_norm: true  # it keeps the values stable without a target network
