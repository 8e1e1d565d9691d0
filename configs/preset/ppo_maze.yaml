# @package _global_
defaults: [ppo_mdp, _self_]
algo:
  gae_lambda: 0.9
