# @package _global_
# The values usual in the literature, not tuned here.
total_steps: 10_000_000
num_envs: 4
checkpoint_seconds: 600 # each one holds the replay
network:
  hidden: [512]
eval:
  episodes: 10
  periodic_episodes: 2
algo:
  minibatch_size: 32
  lr: 1.0e-4
  lr_schedule: constant
  learning_starts: 20_000
  target_sync_steps: 1000
  huber_delta: 1.0
  epsilon_end: 0.01
  epsilon_fraction: 0.1
