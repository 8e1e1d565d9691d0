"""Push a cart left or right to keep a pole upright (Barto, Sutton and Anderson, 1983)."""

import math

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlcore.interfaces import Array, Record
from rlcore.native.jit import jit

from .base import ACCENT, GROUND, INK, Canvas, ClassicEnv, between, finish

GRAVITY, PUSH, SECONDS = 9.8, 10.0, 0.02
POLE_MASS, TOTAL_MASS, HALF_POLE = 0.1, 1.1, 0.5
MAX_POSITION, MAX_ANGLE = 2.4, math.radians(12)
_HIGH = np.array([2 * MAX_POSITION, np.inf, 2 * MAX_ANGLE, np.inf], np.float32)


@jit
def reset(params: Record, state: Record) -> None:
    state.steps = 0
    state.position, state.velocity = between(state, -0.05, 0.05), between(state, -0.05, 0.05)
    state.angle, state.spin = between(state, -0.05, 0.05), between(state, -0.05, 0.05)


@jit
def observe(params: Record, state: Record, obs: Array, mask: Array) -> None:
    obs[0], obs[1], obs[2], obs[3] = state.position, state.velocity, state.angle, state.spin
    mask[0] = mask[1] = True


@jit
def step(params: Record, state: Record, action: Array, stats: Array) -> tuple[float, bool, bool]:
    sin, cos = math.sin(state.angle), math.cos(state.angle)
    share = POLE_MASS / TOTAL_MASS
    thrust = (PUSH if action[0] else -PUSH) / TOTAL_MASS + share * HALF_POLE * state.spin**2 * sin
    turning = (GRAVITY * sin - thrust * cos) / (HALF_POLE * (4 / 3 - share * cos**2))
    state.position += SECONDS * state.velocity
    state.velocity += SECONDS * (thrust - share * HALF_POLE * turning * cos)
    state.angle += SECONDS * state.spin
    state.spin += SECONDS * turning
    fell = abs(state.position) > MAX_POSITION or abs(state.angle) > MAX_ANGLE
    return finish(params, state, 1.0, fell)


class CartPole(ClassicEnv):
    name = "cartpole"
    observation_space = Box(-_HIGH, _HIGH)
    action_space = Discrete(2)
    frames_per_second = 1 / SECONDS
    fields = ("position", "velocity", "angle", "spin")
    functions = (reset, observe, step)

    def draw(self, state: Record) -> Canvas:
        canvas, x, angle = Canvas((0, 0.5), 5.6), state["position"], state["angle"]
        tip = x + 2 * HALF_POLE * math.sin(angle), 2 * HALF_POLE * math.cos(angle)
        canvas.line([(-MAX_POSITION, -0.15), (MAX_POSITION, -0.15)], 0.04, GROUND)
        canvas.line([(x - 0.2, 0), (x + 0.2, 0)], 0.26, INK)
        canvas.line([(x, 0), tip], 0.08, ACCENT)
        return canvas
