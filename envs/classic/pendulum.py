"""Swing a pendulum upright with a weak motor, and hold it there. Angle 0 is straight up."""

import math

import numpy as np
from gymnasium.spaces import Box

from rlcore.interfaces import Array, Record
from rlcore.native.jit import jit

from .base import ACCENT, INK, Canvas, ClassicEnv, between, clip, finish, wrap

GRAVITY, MAX_TORQUE, MAX_SPIN, SECONDS = 10.0, 2.0, 8.0, 0.05
INERTIA = 1 / 3  # of a rod of unit mass and length, about its end
_HIGH = np.array([1, 1, MAX_SPIN], np.float32)


@jit
def reset(params: Record, state: Record) -> None:
    state.steps, state.angle, state.spin = 0, between(state, -np.pi, np.pi), between(state, -1, 1)


@jit
def observe(params: Record, state: Record, obs: Array, mask: Array) -> None:
    obs[0], obs[1], obs[2] = math.cos(state.angle), math.sin(state.angle), state.spin


@jit
def step(params: Record, state: Record, action: Array, stats: Array) -> tuple[float, bool, bool]:
    torque = MAX_TORQUE * clip(action[0], 1.0)
    cost = wrap(state.angle) ** 2 + 0.1 * state.spin**2 + 0.001 * torque**2
    turning = (GRAVITY * math.sin(state.angle) / 2 + torque) / INERTIA
    state.spin = clip(state.spin + SECONDS * turning, MAX_SPIN)
    state.angle += SECONDS * state.spin
    return finish(params, state, -cost, False)


class Pendulum(ClassicEnv):
    name = "pendulum"
    observation_space = Box(-_HIGH, _HIGH)
    action_space = Box(-MAX_TORQUE, MAX_TORQUE, (1,))
    frames_per_second = 1 / SECONDS
    fields = ("angle", "spin")
    functions = (reset, observe, step)

    def draw(self, state: Record) -> Canvas:
        canvas = Canvas((0, 0), 3.6)
        canvas.line([(0, 0), (-math.sin(state["angle"]), math.cos(state["angle"]))], 0.16, ACCENT)
        canvas.line([(0, 0)], 0.08, INK)
        return canvas
