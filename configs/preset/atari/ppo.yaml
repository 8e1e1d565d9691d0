# @package _global_
# The values usual in the literature, not tuned here.
total_steps: 10_000_000
network:
  hidden: [512]
eval:
  episodes: 10
  periodic_episodes: 2
  greedy: false # a greedy policy that never presses FIRE would wait out the clock
algo:
  rollout_steps: 128
  minibatch_size: 256
  epochs: 4
  lr: 2.5e-4
  clip: 0.1
  entropy_coef: 0.01
  target_kl: null
  advantage_floor: 0
