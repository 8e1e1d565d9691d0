name: frozen_lake
_target_: rlcore.envs.finite.toy_text.ToyTextEnv
id: FrozenLake-v1
kwargs: {}
max_steps: 100
