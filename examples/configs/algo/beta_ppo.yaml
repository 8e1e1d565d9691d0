defaults: [ppo]
_target_: beta_policy.BetaPPO
