# @package _global_
defaults: [/preset/mdp/ppo, _self_]
algo:
  gae_lambda: 0.9
