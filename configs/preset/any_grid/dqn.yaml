# @package _global_
network:
  hidden: [128]
  layer_norm: true
algo:
  lr: 5.0e-4
  n_step: 3
