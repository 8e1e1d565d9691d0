# Unlike env=gym, this has presets for Atari. Needs the atari extra. gym.yaml explains the keys.
name: atari
_target_: rlcore.envs.gym.GymEnv
id: ALE/Pong-v5
kwargs: {}
wrappers: []
atari_preprocessing: true
info_stats: []
extras: []
workers: 0
render_mode: null
