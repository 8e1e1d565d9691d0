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
  buffer_size: 128
  learning_starts: 64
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
  name: lane
  _target_: rlcore.envs.lane.env.LaneEnv
  opponent: normal
  opponent_greedy: true
  side: random
  reward:
    kill: 3.0
    death: -3.0
    tower: 0.5
    last_hit: 0.1
    hp: 0.01
    tower_range: 0.0
    win: 5.0
    structure_damage: 0.1
    hero_damage: 0.05
    hanging_back: -0.03
  extras:
  - kill
  pool:
    size: 20
    snapshot_steps: 250000
    tables: 4
network:
  name: auto
  _target_: rlcore.networks.torsos.Auto
  hidden:
  - 8
  activation: null
  layer_norm: false
  pad: true
gamma: 0.99
seed: 0
total_steps: 256
num_envs: 2
device: auto
threads: 1
compiled: auto
precision: float32
profile: false
normalize:
  observations: true
  rewards: true
eval:
  episodes: 2
  periodic_episodes: 1
  times: 2
  greedy: auto
  max_episode_steps: 50
log_points: 2
truth: true
checkpoint_seconds: 30.0
quiet: false
stop_at: null
on_evaluation: null
on_charts: null
init: null
resume: null
