# @package _global_
total_steps: 32_000_000
num_envs: 64
normalize:
  rewards: false
eval:
  episodes: 1000
  periodic_episodes: 32
network:
  activation: relu
algo:
  temperature: 0.03 # one move changes the return too little for plain DQN to tell moves apart
  epsilon_start: 0.0 # the softmax explores
  epsilon_end: 0.0
  rollout_steps: 8
  minibatch_size: 512
  n_step: 10
  buffer_size: 50_000
  learning_starts: 10_000
  target_sync_steps: 1000
