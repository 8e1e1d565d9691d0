# @package _global_
total_steps: 22_000_000
num_envs: 64
normalize:
  rewards: false
eval:
  episodes: 1000
  periodic_episodes: 32
network:
  activation: relu
algo:
  temperature: 0.08  # one move changes the return too little for plain DQN to tell moves apart
  epsilon_start: 0.01  # the softmax explores; this keeps it from dropping a choice for good
  epsilon_end: 0.0
  epsilon_fraction: 0.7
  rollout_steps: 16
  minibatch_size: 1024
  n_step: 28
  buffer_size: 4096  # sums of 28 rewards hold only for the policy that earned them
  learning_starts: 10_000
  target_sync_steps: 4000
