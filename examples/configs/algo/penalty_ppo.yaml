defaults: [ppo] # start from the keys of the built-in file
_target_: penalty_ppo.PenaltyPPO
penalty: 1.0
