# @package _global_
defaults: [/preset/any_screen/dqn, _self_]
total_steps: 10_000_000
num_envs: 4
checkpoint_seconds: 600 # each one holds the replay
eval:
  episodes: 10
  periodic_episodes: 2
algo:
  learning_starts: 20_000
