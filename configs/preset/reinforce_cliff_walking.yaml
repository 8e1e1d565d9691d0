# @package _global_
defaults: [reinforce_mdp, _self_]
