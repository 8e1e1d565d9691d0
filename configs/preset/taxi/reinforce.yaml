# @package _global_
defaults: [/preset/mdp/reinforce, _self_]
network:
  hidden: [32]
algo:
  lr: 0.03
