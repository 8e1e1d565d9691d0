# @package _global_
total_steps: 50_000
algo:
  gradient_steps: 2
  target_sync_steps: 250
  n_step: 3
