# @package _global_
total_steps: 40_960
num_envs: 16
network:
  hidden: [32, 32]
algo:
  rollout_steps: 64
  minibatch_size: 256
  epochs: 4
  lr: 1.0e-2
  gae_lambda: 0.98
  target_kl: null
  advantage_floor: 0
