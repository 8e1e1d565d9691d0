# What evaluate.py composes. Hydra itself writes no file.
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
