algo:
  name: a2c
  _target_: rlcore.algorithms.a2c.A2C
  rollout_steps: 16
  lr: 0.001
  lr_schedule: linear
  max_grad_norm: 0.5
  adam_eps: 1.0e-05
  entropy_coef: 0.001
  entropy_schedule: constant
  value_coef: 0.5
  normalize_advantages: false
  initial_log_std: -0.5
  value_terms:
  - win
  gae_lambda: 0.95
env:
  name: skirmish
  _target_: rlcore.envs.pytorch.PyTorchGame
  id: rlcore.envs.pytorch.skirmish:Skirmish
  kwargs: {}
  teams:
  - - blue_0
    - blue_1
    - blue_2
  - - red_0
    - red_1
    - red_2
  opponent: script
  opponent_greedy: false
  side: random
  pool:
    size: 10
    snapshot_steps: 1000000
    tables: 4
    mirror: 0.8
  show_seat: false
  critic_state: true
  max_items: 64
  units:
    units: units_present
    unfogged: unfogged_present
  depends_on:
    target: skill
    way: skill
network:
  name: gru
  _target_: rlcore.networks.torsos.GRU
  hidden:
  - 8
  activation: relu
  layer_norm: false
  memory_size: 4
  sequence_length: 16
  critic_only:
  - unfogged
  pointers:
    target: units
gamma: 0.99
seed: 0
total_steps: 192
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
  greedy: true
  max_episode_steps: 10
log_points: 2
truth: true
checkpoint_seconds: 30.0
quiet: false
stop_at: null
on_evaluation: null
on_charts: null
init: null
resume: null
