format: 8
command:
- rlcore-train
- -m
- algo=ppo,a2c,reinforce,dqn
- env=cartpole
- preset=none
- log_points=2
- eval.times=2
- eval.episodes=2
- eval.periodic_episodes=1
- threads=1
- num_envs=2
- total_steps=1088
- network.hidden=[8]
- algo.rollout_steps=16
- hydra.sweep.dir=sweep
jobs:
- name: algo-ppo
  swept:
    algo: ppo
  config:
    algo:
      name: ppo
      _target_: rlcore.algorithms.ppo.PPO
      rollout_steps: 16
      lr: 0.001
      lr_schedule: linear
      max_grad_norm: 0.5
      adam_eps: 1.0e-05
      entropy_coef: 0.0
      entropy_schedule: constant
      value_coef: 0.5
      normalize_advantages: true
      advantage_floor: 0.1
      initial_log_std: -0.5
      value_terms: null
      gae_lambda: 0.95
      epochs: 10
      minibatch_size: 128
      clip: 0.2
      clip_schedule: constant
      dual_clip: null
      target_kl: 0.03
      shared_torso: false
      reference_coef: 0.0
      reference_lag: 0.04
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
- name: algo-a2c
  swept:
    algo: a2c
  config:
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
      value_terms: null
      gae_lambda: 0.95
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
- name: algo-reinforce
  swept:
    algo: reinforce
  config:
    algo:
      name: reinforce
      _target_: rlcore.algorithms.reinforce.Reinforce
      rollout_steps: 16
      lr: 0.003
      lr_schedule: linear
      max_grad_norm: 0.5
      adam_eps: 1.0e-05
      entropy_coef: 0.001
      entropy_schedule: constant
      value_coef: 0.5
      normalize_advantages: false
      initial_log_std: -0.5
      value_terms: null
      returns: reward_to_go
      baseline: learned
      max_episode_steps: 5000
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
- name: algo-dqn
  swept:
    algo: dqn
  config:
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
search: null
first_format: 8
