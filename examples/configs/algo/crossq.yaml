# @package _global_
defaults: [sac@algo]
algo:
  _target_: crossq.CrossQ
  critic_width: 64
  momentum: 0.01
  initial_temperature: 1.0
normalize:
  rewards: false # as in the paper; with scaled rewards it does not learn Pendulum
