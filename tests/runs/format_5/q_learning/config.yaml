algo:
  name: q_learning
  _target_: rlcore.algorithms.q_learning.QLearning
  rollout_steps: 32
  lr: 0.5
  lr_schedule: linear
  lr_half_life: 100.0
  initial_q: 0.0
  epsilon_start: 1.0
  epsilon_end: 0.1
  epsilon_fraction: 0.5
env:
  name: last_hit
  _target_: rlcore.envs.finite.last_hit.LastHitEnv
  hit_reward: 1.0
  retreat_reward: 0.0
  death_reward: -10.0
  danger_chance: 0.7
  death_chance: 0.05
  max_steps: 100
network:
  name: auto
  _target_: rlcore.networks.torsos.Auto
  hidden: null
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
