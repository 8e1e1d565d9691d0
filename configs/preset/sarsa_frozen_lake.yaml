# @package _global_
defaults: [sarsa_mdp, _self_]
