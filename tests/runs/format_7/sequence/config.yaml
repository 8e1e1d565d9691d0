algo:
  name: pqn
  _target_: rlcore.algorithms.pqn.PQN
  rollout_steps: 16
  lr: 0.001
  lr_schedule: linear
  max_grad_norm: 10.0
  adam_eps: 1.0e-08
  q_lambda: 0.65
  epochs: 2
  minibatch_size: 128
  dueling: false
  value_unit: return
  epsilon_start: 1.0
  epsilon_end: 0.05
  epsilon_fraction: 0.1
env:
  name: gym
  _target_: rlcore.envs.gym.GymEnv
  id: tests.structure.toys:Weakest
  kwargs:
    form: items
  wrappers: []
  atari_preprocessing: auto
  info_stats: []
  extras: []
  workers: 0
  render_mode: null
  max_items: 16
  units: {}
  depends_on: {}
network:
  name: auto
  _target_: rlcore.networks.torsos.Auto
  hidden:
  - 8
  activation: relu
  layer_norm: true
  pad: true
  board: false
  pointers:
    action: units.health
gamma: 0.99
seed: 0
total_steps: 128
num_envs: 2
device: auto
threads: 1
compiled: false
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
