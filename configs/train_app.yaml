# What train.py composes, lowest first. rlcore/app/config/files.py serves `yours` and `settings`.
defaults:
  - _self_
  - hydra_plugins
  - train
  - yours/algo: ${algo}
  - yours/env: ${env}
  - yours/network: ${network}
  - yours/preset: ${env}/${algo}
  - yours/settings

hydra:
  searchpath: ["yours://"]
  job:
    name: auto  # the algorithm and the env, such as ppo_lane
    chdir: false
    config:
      override_dirname:
        exclude_keys: [yours/preset]
  run:
    dir: runs/${now:%Y-%m-%d_%H-%M-%S}_${hydra.job.name}
  sweep:
    dir: runs/${now:%Y-%m-%d_%H-%M-%S}_sweep_${hydra.job.name}
    subdir: job-${hydra.job.num}  # rlcore's sweepers say what was swept: gamma-0.9_seed-0
  output_subdir: null
