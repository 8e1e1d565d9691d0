algo:
  name: a2c
  _target_: rlcore.algorithms.a2c.A2C
  rollout_steps: 8
  lr: 0.001
  lr_schedule: linear
  max_grad_norm: 0.5
  adam_eps: 1.0e-05
  entropy_coef: 0.001
  entropy_schedule: constant
  value_coef: 0.5
  normalize_advantages: false
  initial_log_std: -0.5
  gae_lambda: 0.95
env:
  name: gym
  _target_: rlcore.envs.gym.GymEnv
  id: tests.envs.gym.toys:Timed
  kwargs: {}
  wrappers:
  - NormalizeReward
  atari_preprocessing: auto
  info_stats: []
  workers: 0
  render_mode: null
network:
  name: auto
  _target_: rlcore.networks.torsos.Auto
  hidden:
  - 4
  activation: null
gamma: 0.99
seed: 0
total_steps: 64
num_envs: 2
device: auto
threads: 1
compiled: false
normalize:
  observations: true
  rewards: true
eval:
  episodes: 2
  periodic_episodes: 10
  times: 0
  greedy: true
  max_episode_steps: 30000
log_points: 1
truth: true
checkpoint_seconds: 30.0
resume: null
