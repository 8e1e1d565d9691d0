gamma: 0.99
seed: 0
total_steps: 500_000
num_envs: 8
device: auto
threads: auto
compiled: auto
precision: float32
profile: false
normalize:
  observations: true
  rewards: true
  skip: []
eval:
  episodes: 100
  periodic_episodes: 10
  times: 10
  greedy: auto
  max_episode_steps: 30_000
log_points: 100
truth: true
checkpoint_seconds: 30
quiet: false
stop_at: null
on_evaluation: null
on_charts: null
init: null
resume: null
