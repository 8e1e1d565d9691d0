defaults:
  - _self_
  - algo: ppo
  - env: lane
  - network: auto
  - optional preset: ${algo}_${env}
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

gamma: 0.99
seed: 0
total_steps: 500_000
num_envs: 8
device: auto
threads: auto
compiled: auto
normalize:
  observations: true
  rewards: true
eval:
  episodes: 100
  periodic_episodes: 10
  times: 10
  greedy: true
  max_episode_steps: 30_000
log_points: 100
truth: true
checkpoint_seconds: 30
resume: null

hydra:
  job:
    name: auto  # the algorithm and the env, such as ppo_lane
    chdir: false
  run:
    dir: runs/${now:%Y-%m-%d_%H-%M-%S}_${hydra.job.name}
  sweep:
    dir: runs/${now:%Y-%m-%d_%H-%M-%S}_sweep_${hydra.job.name}
    subdir: ${hydra.job.override_dirname}  # what was swept, such as gamma-0.9_seed-0
  output_subdir: null
