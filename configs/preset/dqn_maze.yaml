# @package _global_
defaults: [dqn_mdp, _self_]
algo:
  n_step: 2
