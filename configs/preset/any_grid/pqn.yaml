# @package _global_
network:
  hidden: [128]
algo:
  rollout_steps: 32
  value_unit: reward
  q_lambda: 0.3  # one random move can lose a game, and a longer trace blames the moves before it
