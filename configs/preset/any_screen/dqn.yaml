# @package _global_
# The values usual in the literature, not tuned here.
network:
  hidden: [512]
algo:
  minibatch_size: 32
  lr: 1.0e-4
  lr_schedule: constant
  target_sync_steps: 1000
  huber_delta: 1.0
  epsilon_end: 0.01
  epsilon_fraction: 0.1
