algo:
  name: sac
  _target_: rlcore.algorithms.sac.SAC
  rollout_steps: 16
  lr: 0.001
  lr_schedule: linear
  max_grad_norm: 10.0
  adam_eps: 1.0e-08
  minibatch_size: 128
  gradient_steps: 2
  buffer_size: 1000000
  learning_starts: 64
  n_step: 1
  tau: 0.01
  actor_every: 2
  initial_temperature: auto
  target_entropy: -1.0
  noise_persistence: auto
  persistence_steps: 30000
env:
  name: pendulum
  _target_: rlcore.envs.classic.pendulum.Pendulum
  max_episode_steps: 200
network:
  name: auto
  _target_: rlcore.networks.torsos.Auto
  hidden:
  - 8
  activation: relu
  layer_norm: false
  pad: true
gamma: 0.99
seed: 0
total_steps: 256
num_envs: 2
device: auto
threads: 1
compiled: auto
precision: bfloat16
profile: false
normalize:
  observations: true
  rewards: true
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
