# @package _global_
defaults: [ppo_mdp, _self_]
