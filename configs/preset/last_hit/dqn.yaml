# @package _global_
# One rare death decides the choice in danger, so each gradient averages many steps.
defaults: [/preset/mdp/dqn, _self_]
num_envs: 128
network:
  hidden: [16]
algo:
  rollout_steps: 2
  minibatch_size: 512
  buffer_size: 400_000
  target_sync_steps: 2000
  epsilon_end: 0.5
  epsilon_fraction: 0.2
