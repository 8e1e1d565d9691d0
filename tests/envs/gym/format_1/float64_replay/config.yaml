algo:
  name: dqn
  _target_: rlcore.algorithms.dqn.DQN
  rollout_steps: 1
  lr: 0.001
  lr_schedule: linear
  max_grad_norm: 10.0
  adam_eps: 1.0e-08
  minibatch_size: 64
  gradient_steps: 1
  buffer_size: 200
  learning_starts: 16
  target_sync_steps: 500
  n_step: 1
  double: true
  dueling: true
  huber_delta: null
  epsilon_start: 1.0
  epsilon_end: 0.05
  epsilon_fraction: 0.2
env:
  name: gym
  _target_: rlcore.envs.gym.GymEnv
  id: tests.envs.gym.toys:Timed
  kwargs: {}
  wrappers: []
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
