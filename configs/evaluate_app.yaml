# What evaluate.py composes. It writes only the files that it is asked for.
defaults:
  - evaluate
  - _self_
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

hydra:
  job:
    name: evaluate
  run:
    dir: .
  output_subdir: null
