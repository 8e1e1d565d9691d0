# @package _global_
defaults: [/preset/mdp/dqn, _self_]
total_steps: 300_000
num_envs: 32
network:
  hidden: [32]
algo:
  lr: 0.005
  buffer_size: 50_000
  target_sync_steps: 2000
  epsilon_end: 0.05
  epsilon_fraction: 0.3
