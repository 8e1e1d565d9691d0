algo:
  name: a2c
  _target_: rlcore.algorithms.a2c.A2C
  rollout_steps: 16
  lr: 0.000682
  lr_schedule: linear
  max_grad_norm: 0.5
  adam_eps: 1.0e-05
  entropy_coef: 0.001
  entropy_schedule: constant
  value_coef: 0.5
  normalize_advantages: false
  initial_log_std: -0.5
  value_terms: null
  gae_lambda: 0.95
env:
  name: cartpole
  _target_: rlcore.envs.classic.cartpole.CartPole
  max_episode_steps: 500
network:
  name: auto
  _target_: rlcore.networks.torsos.Auto
  hidden:
  - 8
  activation: null
  layer_norm: false
  pad: true
  board: false
gamma: 0.99
seed: 0
total_steps: 128
num_envs: 2
device: auto
threads: 1
compiled: auto
precision: float32
profile: false
normalize:
  observations: true
  rewards: true
  skip: []
eval:
  episodes: 2
  periodic_episodes: 1
  times: 2
  greedy: auto
  max_episode_steps: 30000
log_points: 2
truth: true
checkpoint_seconds: 30.0
quiet: false
stop_at: null
on_evaluation: null
on_charts: null
init: null
resume: null
