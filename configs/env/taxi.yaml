name: taxi
_target_: rlcore.envs.finite.toy_text.ToyTextEnv
id: Taxi-v4
kwargs: {}
max_steps: 200
