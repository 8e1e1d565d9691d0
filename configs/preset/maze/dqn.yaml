# @package _global_
defaults: [/preset/mdp/dqn, _self_]
algo:
  n_step: 2
