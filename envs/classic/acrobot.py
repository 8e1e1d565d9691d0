"""Swing two hanging links above a line, with a motor only at the elbow (Sutton, 1996).

Each link has unit mass, length and moment of inertia. The shoulder's angle is measured from
straight down, and the elbow's from the first link.
"""

import math

import numpy as np
from gymnasium.spaces import Box, Discrete

from rlcore.interfaces import Array, Record
from rlcore.native.jit import jit

from .base import ACCENT, GROUND, INK, Canvas, ClassicEnv, between, clip, finish, wrap

GRAVITY, SECONDS, GOAL_HEIGHT = 9.8, 0.2, 1.0
MAX_SHOULDER_SPIN, MAX_ELBOW_SPIN = 4 * np.pi, 9 * np.pi
_HIGH = np.array([1, 1, 1, 1, MAX_SHOULDER_SPIN, MAX_ELBOW_SPIN], np.float32)
Motion = tuple[float, float, float, float]  # the two angles, then their two rates


@jit
def reset(params: Record, state: Record) -> None:
    state.steps = 0
    state.shoulder, state.elbow = between(state, -0.1, 0.1), between(state, -0.1, 0.1)
    state.shoulder_spin, state.elbow_spin = between(state, -0.1, 0.1), between(state, -0.1, 0.1)


@jit
def observe(params: Record, state: Record, obs: Array, mask: Array) -> None:
    obs[0], obs[1] = math.cos(state.shoulder), math.sin(state.shoulder)
    obs[2], obs[3] = math.cos(state.elbow), math.sin(state.elbow)
    obs[4], obs[5] = state.shoulder_spin, state.elbow_spin
    mask[0] = mask[1] = mask[2] = True


@jit
def step(params: Record, state: Record, action: Array, stats: Array) -> tuple[float, bool, bool]:
    torque = action[0] - 1.0
    start = state.shoulder, state.elbow, state.shoulder_spin, state.elbow_spin
    # One classical Runge-Kutta step.
    first = _rates(start, torque)
    second = _rates(_moved(start, first, SECONDS / 2), torque)
    third = _rates(_moved(start, second, SECONDS / 2), torque)
    fourth = _rates(_moved(start, third, SECONDS), torque)
    weighted = _moved(_moved(_moved(first, second, 2.0), third, 2.0), fourth, 1.0)
    end = _moved(start, weighted, SECONDS / 6)

    state.shoulder, state.elbow = wrap(end[0]), wrap(end[1])
    state.shoulder_spin = clip(end[2], MAX_SHOULDER_SPIN)
    state.elbow_spin = clip(end[3], MAX_ELBOW_SPIN)
    reached = -math.cos(state.shoulder) - math.cos(state.shoulder + state.elbow) > GOAL_HEIGHT
    return finish(params, state, 0.0 if reached else -1.0, reached)


@jit
def _rates(motion: Motion, torque: float) -> Motion:
    """Solve the equations of motion: [[upper, cross], [cross, lower]] @ turning = forces."""
    shoulder, elbow, shoulder_spin, elbow_spin = motion
    upper, cross, lower = 3.5 + math.cos(elbow), 1.25 + math.cos(elbow) / 2, 1.25
    coupling = math.sin(elbow) / 2
    lower_weight = GRAVITY / 2 * math.sin(shoulder + elbow)
    on_shoulder = coupling * elbow_spin * (elbow_spin + 2 * shoulder_spin)
    on_shoulder -= 1.5 * GRAVITY * math.sin(shoulder) + lower_weight
    on_elbow = torque - coupling * shoulder_spin**2 - lower_weight
    determinant = upper * lower - cross**2
    shoulder_turning = (lower * on_shoulder - cross * on_elbow) / determinant
    elbow_turning = (upper * on_elbow - cross * on_shoulder) / determinant
    return shoulder_spin, elbow_spin, shoulder_turning, elbow_turning


@jit
def _moved(start: Motion, rates: Motion, time: float) -> Motion:
    return (
        start[0] + time * rates[0],
        start[1] + time * rates[1],
        start[2] + time * rates[2],
        start[3] + time * rates[3],
    )


class Acrobot(ClassicEnv):
    name = "acrobot"
    observation_space = Box(-_HIGH, _HIGH)
    action_space = Discrete(3)
    frames_per_second = 15
    fields = ("shoulder", "elbow", "shoulder_spin", "elbow_spin")
    functions = (reset, observe, step)

    def draw(self, state: Record) -> Canvas:
        upper, lower = state["shoulder"], state["shoulder"] + state["elbow"]
        elbow = math.sin(upper), -math.cos(upper)
        tip = elbow[0] + math.sin(lower), elbow[1] - math.cos(lower)
        canvas = Canvas((0, 0), 6.6)
        canvas.line([(-2.5, GOAL_HEIGHT), (2.5, GOAL_HEIGHT)], 0.03, GROUND)
        canvas.line([(0, 0), elbow], 0.18, INK)
        canvas.line([elbow, tip], 0.18, ACCENT)
        return canvas
