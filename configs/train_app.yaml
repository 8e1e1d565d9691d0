# What train.py composes. A sweep's jobs each have hydra_settings and a finished config.
defaults:
  - hydra_settings
  - train
