# @package _global_
# One rare death decides the choice in danger, so each gradient averages many steps.
defaults: [/preset/mdp/ppo, _self_]
network:
  hidden: [16]
algo:
  rollout_steps: 128
  minibatch_size: 2048
  gae_lambda: 0.5
  normalize_advantages: true
  entropy_coef: 0.02
