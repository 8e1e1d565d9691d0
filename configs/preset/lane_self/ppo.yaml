# @package _global_
# Chosen in place of lane/ppo by env.opponent=self.
defaults: [/preset/lane/ppo, _self_]
total_steps: 25_000_000
num_envs: 256
algo:
  minibatch_size: 1024
  lr: 2.0e-3
