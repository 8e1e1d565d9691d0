# Gymnasium's CartPole-v1, compiled.
name: cartpole
_target_: rlcore.envs.classic.cartpole.CartPole
max_episode_steps: 500
