name: last_hit
_target_: rlcore.envs.finite.last_hit.LastHitEnv
hit_reward: 1.0
retreat_reward: 0.0
death_reward: -10.0
danger_chance: 0.7
death_chance: 0.05
max_steps: 100
