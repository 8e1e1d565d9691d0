# @package _global_
# Without a large entropy bonus, the policy settles on a path far from the cliff.
defaults: [/preset/mdp/ppo, _self_]
algo:
  normalize_advantages: true
  entropy_coef: 0.4
