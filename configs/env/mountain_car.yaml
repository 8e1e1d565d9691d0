# Gymnasium's MountainCar-v0, compiled.
name: mountain_car
_target_: rlcore.envs.classic.mountain_car.MountainCar
max_episode_steps: 200
