# @package _global_
# Exploration never falls, so that Q-learning and SARSA can be told apart.
defaults: [/preset/mdp/sarsa, _self_]
total_steps: 500_000
algo:
  lr: 0.1
  lr_half_life: null
  epsilon_start: 0.1
