# @package _global_
gamma: 1.0
total_steps: 26_000_000
num_envs: 256
normalize:
  observations: false
eval:
  episodes: 500
  periodic_episodes: 100
  times: 5
  greedy: true
network:
  board: true
algo:
  rollout_steps: 16
  minibatch_size: 512
  epochs: 1
  lr: 2.0e-3
  gae_lambda: 0.1
  entropy_coef: 0.3  # with less, self-play narrows to a few lines and overlooks the others
  shared_torso: true
  value_coef: 2.0
  target_kl: null
  advantage_floor: 0
