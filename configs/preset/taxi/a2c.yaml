# @package _global_
defaults: [/preset/mdp/a2c, _self_]
total_steps: 800_000
network:
  hidden: [32]
algo:
  lr: 0.02
  entropy_coef: 0.01
