algo:
  name: ppo
  _target_: rlcore.algorithms.ppo.PPO
  rollout_steps: 16
  lr: 0.0003
  lr_schedule: linear
  max_grad_norm: 0.5
  adam_eps: 1.0e-05
  entropy_coef: 0.0
  entropy_schedule: constant
  value_coef: 0.5
  normalize_advantages: true
  initial_log_std: -0.5
  gae_lambda: 0.95
  epochs: 10
  minibatch_size: 128
  clip: 0.2
  clip_schedule: constant
  dual_clip: null
  target_kl: null
env:
  name: lane
  _target_: rlcore.envs.lane.env.LaneEnv
  opponent: rival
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
  pool:
    size: 20
    snapshot_steps: 250000
    tables: 4
network:
  name: auto
  _target_: rlcore.networks.torsos.Auto
  hidden:
  - 4
  activation: null
gamma: 0.99
seed: 0
total_steps: 32
num_envs: 2
device: auto
threads: 1
compiled: false
normalize:
  observations: true
  rewards: true
eval:
  episodes: 4
  periodic_episodes: 10
  times: 0
  greedy: true
  max_episode_steps: 30000
log_points: 100
truth: true
checkpoint_seconds: 30.0
resume: null
