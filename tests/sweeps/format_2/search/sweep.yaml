format: 2
command:
- rlcore-train
- -m
- algo=q_learning
- env=last_hit
- total_steps=2048
- num_envs=4
- eval.episodes=2
- eval.times=2
- eval.periodic_episodes=1
- log_points=1
- threads=1
- hydra/sweeper=optuna
- hydra.sweeper.n_trials=4
- hydra.sweeper.reruns=1
- algo.lr=interval(0.1,0.9)
- algo.lr_schedule=constant,linear
- on_evaluation=stopper.stop
- hydra.sweep.dir=search
jobs:
- name: trial-0
  swept:
    algo.lr: 0.539
    algo.lr_schedule: constant
  config:
    algo:
      name: q_learning
      _target_: rlcore.algorithms.q_learning.QLearning
      rollout_steps: 4
      lr: 0.539
      lr_schedule: constant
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
      pad: true
    gamma: 0.99
    seed: 0
    total_steps: 2048
    num_envs: 4
    device: auto
    threads: 1
    compiled: auto
    normalize:
      observations: true
      rewards: true
    eval:
      episodes: 2
      periodic_episodes: 1
      times: 2
      greedy: auto
      max_episode_steps: 30000
    log_points: 1
    truth: true
    checkpoint_seconds: 30.0
    quiet: false
    stop_at: null
    on_evaluation: stopper.stop
    on_charts: null
    init: null
    resume: null
- name: trial-1
  swept:
    algo.lr: 0.434
    algo.lr_schedule: constant
  config:
    algo:
      name: q_learning
      _target_: rlcore.algorithms.q_learning.QLearning
      rollout_steps: 4
      lr: 0.434
      lr_schedule: constant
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
      pad: true
    gamma: 0.99
    seed: 0
    total_steps: 2048
    num_envs: 4
    device: auto
    threads: 1
    compiled: auto
    normalize:
      observations: true
      rewards: true
    eval:
      episodes: 2
      periodic_episodes: 1
      times: 2
      greedy: auto
      max_episode_steps: 30000
    log_points: 1
    truth: true
    checkpoint_seconds: 30.0
    quiet: false
    stop_at: null
    on_evaluation: stopper.stop
    on_charts: null
    init: null
    resume: null
- name: trial-2
  swept:
    algo.lr: 0.449
    algo.lr_schedule: linear
  config:
    algo:
      name: q_learning
      _target_: rlcore.algorithms.q_learning.QLearning
      rollout_steps: 4
      lr: 0.449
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
      pad: true
    gamma: 0.99
    seed: 0
    total_steps: 2048
    num_envs: 4
    device: auto
    threads: 1
    compiled: auto
    normalize:
      observations: true
      rewards: true
    eval:
      episodes: 2
      periodic_episodes: 1
      times: 2
      greedy: auto
      max_episode_steps: 30000
    log_points: 1
    truth: true
    checkpoint_seconds: 30.0
    quiet: false
    stop_at: null
    on_evaluation: stopper.stop
    on_charts: null
    init: null
    resume: null
search:
  algo.lr: interval(0.1,0.9)
  algo.lr_schedule: constant,linear
first_format: 2
