# @package _global_
defaults: [reinforce_mdp, _self_]
network:
  hidden: [32]
algo:
  lr: 0.03
