# Gymnasium's Acrobot-v1, compiled.
name: acrobot
_target_: rlcore.envs.classic.acrobot.Acrobot
max_episode_steps: 500
