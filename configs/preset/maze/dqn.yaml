# @package _global_
defaults: [/preset/mdp/dqn, _self_]
algo:
  gradient_steps: 2
