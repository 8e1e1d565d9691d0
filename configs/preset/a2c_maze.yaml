# @package _global_
defaults: [a2c_mdp, _self_]
