algo:
  name: ppo
  _target_: rlcore.algorithms.ppo.PPO
  rollout_steps: 16
  lr: 0.002
  lr_schedule: linear
  max_grad_norm: 0.5
  adam_eps: 1.0e-05
  entropy_coef: 0.3
  entropy_schedule: constant
  value_coef: 2.0
  normalize_advantages: true
  advantage_floor: 0.0
  initial_log_std: -0.5
  gae_lambda: 0.1
  epochs: 1
  minibatch_size: 512
  clip: 0.2
  clip_schedule: constant
  dual_clip: null
  target_kl: null
  shared_torso: true
  reference_coef: 0.0
  reference_lag: 0.04
env:
  name: connect_four
  _target_: rlcore.envs.pytorch.PyTorchGame
  id: rlcore.envs.pytorch.connect_four:ConnectFour
  kwargs: {}
  teams: apart
  opponent: self
  opponent_greedy: false
  side: random
  pool:
    size: 2
    snapshot_steps: 100
    tables: 4
    mirror: 0.5
  show_seat: false
  critic_state: true
network:
  name: auto
  _target_: rlcore.networks.torsos.Auto
  hidden:
  - 8
  activation: null
  layer_norm: false
  pad: true
  board: true
gamma: 1.0
seed: 0
total_steps: 256
num_envs: 2
device: auto
threads: 1
compiled: false
precision: float32
profile: false
normalize:
  observations: false
  rewards: true
eval:
  episodes: 2
  periodic_episodes: 1
  times: 2
  greedy: true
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
