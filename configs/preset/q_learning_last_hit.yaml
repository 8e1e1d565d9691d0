# @package _global_
defaults: [q_learning_mdp, _self_]
