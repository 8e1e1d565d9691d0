# @package _global_
# One rare death decides the choice in danger, so each gradient averages many steps.
defaults: [/preset/mdp/reinforce, _self_]
total_steps: 1_500_000
num_envs: 64
network:
  hidden: [16]
algo:
  entropy_coef: 0.002
