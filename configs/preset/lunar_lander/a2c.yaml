# @package _global_
total_steps: 200_000
num_envs: 1
gamma: 0.995
network:
  activation: relu
algo:
  rollout_steps: 64
  gae_lambda: 0.98
  lr: 2.0e-3
  entropy_coef: 0.0
  max_grad_norm: 0.01 # so that a crash's gradient counts for no more than any other
  adam_eps: 1.0e-8
