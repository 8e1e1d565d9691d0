# How Hydra runs a job of train.py.
defaults:
  - _self_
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
    subdir: job-${hydra.job.num}  # rlcore names each job after what was swept: gamma-0.9_seed-0
  output_subdir: null
