# @package _global_
gamma: 0.97
total_steps: 10_000_000
num_envs: 64
normalize:
  rewards: false
eval:
  episodes: 1000
  periodic_episodes: 32
network:
  activation: relu
algo:
  rollout_steps: 8
  minibatch_size: 512
  lr: 2.0e-3
  n_step: 3
  huber_delta: 0.2  # or deaths and wins drown the small differences between moves
  buffer_size: 200_000
  learning_starts: 10_000
  target_sync_steps: 2000
  epsilon_fraction: 0.3
