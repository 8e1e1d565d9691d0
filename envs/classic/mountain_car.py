"""Rock an underpowered car out of a valley (Moore, 1990)."""

import math

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlcore.interfaces import Array, Record
from rlcore.native.jit import jit

from .base import ACCENT, GROUND, INK, Canvas, ClassicEnv, between, clip, finish

ENGINE, GRAVITY, MAX_SPEED = 0.001, 0.0025, 0.07
LEFT_WALL, GOAL, RIGHT_WALL = -1.2, 0.5, 0.6


@jit
def reset(params: Record, state: Record) -> None:
    state.steps, state.position, state.velocity = 0, between(state, -0.6, -0.4), 0.0


@jit
def observe(params: Record, state: Record, obs: Array, mask: Array) -> None:
    obs[0], obs[1] = state.position, state.velocity
    mask[0] = mask[1] = mask[2] = True


@jit
def step(params: Record, state: Record, action: Array, stats: Array) -> tuple[float, bool, bool]:
    pull = ENGINE * (action[0] - 1) - GRAVITY * math.cos(3 * state.position)
    state.velocity = clip(state.velocity + pull, MAX_SPEED)
    state.position = min(state.position + state.velocity, RIGHT_WALL)
    if state.position <= LEFT_WALL:
        state.position, state.velocity = LEFT_WALL, 0.0
    return finish(params, state, -1.0, state.position >= GOAL and state.velocity >= 0)


class MountainCar(ClassicEnv):
    name = "mountain_car"
    observation_space = Box(
        np.array([LEFT_WALL, -MAX_SPEED], np.float32), np.array([RIGHT_WALL, MAX_SPEED], np.float32)
    )
    action_space = Discrete(3)
    fields = ("position", "velocity")
    functions = (reset, observe, step)

    def draw(self, state: Record) -> Canvas:
        def above(x: float, lift: float = 0.0) -> tuple[float, float]:
            return x, 0.45 * math.sin(3 * x) + lift

        canvas = Canvas((-0.3, 0.08), 2.0)
        canvas.line([above(x) for x in np.linspace(LEFT_WALL, RIGHT_WALL, 60)], 0.015, GROUND)
        canvas.line([above(GOAL), above(GOAL, 0.18)], 0.015, INK)
        canvas.line([above(state["position"], 0.06)], 0.09, ACCENT)
        return canvas
