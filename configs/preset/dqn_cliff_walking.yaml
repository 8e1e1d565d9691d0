# @package _global_
defaults: [dqn_mdp, _self_]
