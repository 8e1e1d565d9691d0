"""An env written in PyTorch: python train.py env=examples.torch_cartpole.CartPole"""

import math
from typing import NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete

from rlcore.envs.pytorch import TorchEnv

GRAVITY, PUSH, SECONDS = 9.8, 10.0, 0.02
POLE_SHARE, TOTAL_MASS, HALF_POLE = 0.1 / 1.1, 1.1, 0.5


class State(NamedTuple):
    position: torch.Tensor  # each is [B]
    velocity: torch.Tensor
    angle: torch.Tensor
    spin: torch.Tensor


class CartPole(TorchEnv):
    observation_space = Box(-np.inf, np.inf, (4,))
    action_space = Discrete(2)
    max_episode_steps = 500

    def reset(self, count, random):
        return State(*random.uniform(4, low=-0.05, high=0.05).unbind(1))

    def step(self, state, action, random):
        sin, cos = state.angle.sin(), state.angle.cos()
        thrust = PUSH * (2 * action - 1) / TOTAL_MASS + POLE_SHARE * HALF_POLE * state.spin**2 * sin
        turning = (GRAVITY * sin - thrust * cos) / (HALF_POLE * (4 / 3 - POLE_SHARE * cos**2))
        state = State(
            position=state.position + SECONDS * state.velocity,
            velocity=state.velocity + SECONDS * (thrust - POLE_SHARE * HALF_POLE * turning * cos),
            angle=state.angle + SECONDS * state.spin,
            spin=state.spin + SECONDS * turning,
        )
        fell = (state.position.abs() > 2.4) | (state.angle.abs() > math.radians(12))
        return state, torch.ones_like(state.angle), fell

    def observe(self, state):
        return torch.stack(state, 1)
