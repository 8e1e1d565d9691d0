algo:
  name: dqn
  _target_: rlcore.algorithms.dqn.DQN
  rollout_steps: 16
  lr: 0.001
  lr_schedule: linear
  max_grad_norm: 10.0
  adam_eps: 1.0e-08
  minibatch_size: 64
  gradient_steps: 1
  buffer_size: 100000
  learning_starts: 1000
  target_sync_steps: 500
  n_step: 1
  double: true
  dueling: true
  huber_delta: null
  epsilon_start: 1.0
  epsilon_end: 0.05
  epsilon_fraction: 0.2
  temperature: null
  munchausen_weight: 0.9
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
total_steps: 1088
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
