# @package _global_
gamma: 0.97
total_steps: 4_000_000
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
  n_step: 8
  buffer_size: 200_000
  learning_starts: 10_000
  target_sync_steps: 10_000
  epsilon_fraction: 0.3
