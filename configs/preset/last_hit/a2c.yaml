# @package _global_
# One rare death decides the choice in danger, so each gradient averages many steps.
defaults: [/preset/mdp/a2c, _self_]
num_envs: 128
network:
  hidden: [16]
algo:
  rollout_steps: 16
  gae_lambda: 0.5
  entropy_coef: 0.002
