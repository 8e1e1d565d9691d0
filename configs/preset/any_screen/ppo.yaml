# @package _global_
# The values usual in the literature, not tuned here.
network:
  hidden: [512]
algo:
  rollout_steps: 128
  minibatch_size: 256
  epochs: 4
  lr: 2.5e-4
  clip: 0.1
  entropy_coef: 0.01
  target_kl: null
  advantage_floor: 0
