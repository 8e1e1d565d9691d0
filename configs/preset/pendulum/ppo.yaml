# @package _global_
total_steps: 99_840
num_envs: 16
gamma: 0.95
network:
  activation: relu
algo:
  rollout_steps: 32
  epochs: 6
  gae_lambda: 0.8
  target_kl: null
  advantage_floor: 0
