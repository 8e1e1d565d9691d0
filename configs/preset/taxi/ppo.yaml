# @package _global_
defaults: [/preset/mdp/ppo, _self_]
total_steps: 800_000
network:
  hidden: [32]
algo:
  lr: 0.01
  normalize_advantages: true
  entropy_coef: 0.05
