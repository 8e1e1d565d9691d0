name: cliff_walking
_target_: rlcore.envs.finite.toy_text.ToyTextEnv
id: CliffWalking-v1
kwargs: {}
max_steps: 200
