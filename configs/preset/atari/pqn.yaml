# @package _global_
defaults: [/preset/any_screen/pqn, _self_]
total_steps: 10_000_000
eval:
  episodes: 10
  periodic_episodes: 2
