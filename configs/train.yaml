defaults:
  - run
  - _self_
  - algo: ppo
  - env: lane
  - network: auto
  - optional preset: ${env}/${algo}
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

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
