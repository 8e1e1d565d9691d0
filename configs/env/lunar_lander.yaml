# Needs the box2d extra. gym.yaml explains the keys.
name: lunar_lander
_target_: rlcore.envs.gym.GymEnv
id: LunarLander-v3
kwargs: {}
wrappers: []
atari_preprocessing: false
info_stats: []
extras: []
workers: 0
render_mode: null
