# Gymnasium's Pendulum-v1, compiled.
name: pendulum
_target_: rlcore.envs.classic.pendulum.Pendulum
max_episode_steps: 200
