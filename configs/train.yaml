# A run's config. Your own Hydra app can list this file, as `train`, in its defaults.
defaults:
  - run
  - algo: ppo
  - env: lane
  - network: auto
  - optional any_env: ${algo}
  - optional preset: ${env}/${algo}
