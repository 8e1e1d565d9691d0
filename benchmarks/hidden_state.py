"""Classic tasks with their velocities hidden: `env=gym env.id=benchmarks.hidden_state:NAME`."""

import gymnasium
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation


def showing(env_id: str, columns: list[int]) -> gymnasium.Env:
    env = gymnasium.make(env_id)
    whole = env.observation_space
    assert isinstance(whole, Box)
    part = Box(whole.low[columns], whole.high[columns])
    return TransformObservation(env, lambda obs: obs[columns], part)


gymnasium.register("CartPoleNoVelocity-v1", lambda **_: showing("CartPole-v1", [0, 2]))
gymnasium.register("PendulumNoVelocity-v1", lambda **_: showing("Pendulum-v1", [0, 1]))
