# @package _global_
defaults: [/preset/any_screen/a2c, _self_]
total_steps: 10_000_000
num_envs: 16
eval:
  episodes: 10
  periodic_episodes: 2
  greedy: false # a greedy policy that never presses FIRE would wait out the clock
