# @package _global_
total_steps: 3_000_000
num_envs: 128
normalize:
  observations: auto
eval:
  episodes: 400
  periodic_episodes: 50
network:
  hidden: [256, 256]
  activation: relu
algo:
  rollout_steps: 16
  minibatch_size: 512
  epochs: 3
  gae_lambda: 0.15  # both sides play noisily, so the critic's view beats the rest of the match
  lr: 1.5e-3
  entropy_coef: 0.28  # with little of it, self-play narrows to a few lines and forgets the rest
  target_kl: null
  advantage_floor: 0
