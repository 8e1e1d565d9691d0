# These stand apart from train_app.yaml, where they would beat the choices in a user's file.
defaults:
  - override hydra/sweeper: grid
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none
