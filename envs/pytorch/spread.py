"""Agents cover as many landmarks without colliding, as in mpe2's `simple_spread`."""

from typing import NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from PIL import Image, ImageDraw
from torch import Tensor

from .rules import Random, TorchGame

SECONDS, DAMPING, RADIUS = 0.1, 0.25, 0.15
CONTACT_FORCE, CONTACT_MARGIN = 100.0, 1e-3
THRUSTS = 5.0 * torch.tensor([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])


class World(NamedTuple):
    position: Tensor  # [B, agents, 2]
    velocity: Tensor  # [B, agents, 2]
    landmarks: Tensor  # [B, agents, 2]


class Spread(TorchGame):
    teams = "together"
    action_space = Discrete(len(THRUSTS))
    max_episode_steps = 25
    frames_per_second = 1 / SECONDS

    def __init__(self, agents: int = 3) -> None:
        self.players = [f"agent_{seat}" for seat in range(agents)]
        self.observation_space = Box(-np.inf, np.inf, (6 * agents,), np.float32)
        self.is_other = 1 - torch.eye(agents)

    def reset(self, count: int, random: Random) -> World:
        position = random.uniform(len(self.players), 2, low=-1)
        landmarks = random.uniform(len(self.players), 2, low=-1)
        return World(position, torch.zeros_like(position), landmarks)

    def step(self, state: World, action: Tensor, random: Random) -> tuple[World, Tensor, Tensor]:
        offset, distance = offsets(state.position, state.position)
        overlap = torch.nn.functional.softplus(2 * RADIUS - distance, beta=1 / CONTACT_MARGIN)
        push = CONTACT_FORCE * overlap / distance.clamp(min=1e-9)
        force = THRUSTS[action] + (offset * push[..., None]).sum(2)
        position = state.position + SECONDS * state.velocity
        velocity = (1 - DAMPING) * state.velocity + SECONDS * force

        uncovered = offsets(state.landmarks, position)[1].amin(2).sum(1, keepdim=True)
        collisions = ((offsets(position, position)[1] < 2 * RADIUS) * self.is_other).sum(2)
        reward = -(uncovered + collisions) / 2
        never = torch.zeros_like(reward, dtype=torch.bool)
        return World(position, velocity, state.landmarks), reward, never

    def observe(self, state: World, seat: int) -> Tensor:
        own = state.position[:, seat]
        others = [state.position[:, n] - own for n in range(len(self.players)) if n != seat]
        landmarks = (state.landmarks - own[:, None]).flatten(1)
        messages = [torch.zeros_like(own)] * len(others)  # mpe2 has room for them, and sends none
        return torch.cat([state.velocity[:, seat], own, landmarks, *others, *messages], 1)

    def picture(self, state: World) -> np.ndarray:
        image = Image.new("RGB", (400, 400), "white")
        layers = (state.position, RADIUS, "#7fa6d6"), (state.landmarks, 0.05, "#27415f")
        for places, radius, colour in layers:
            for x, y in places.tolist():
                ImageDraw.Draw(image).circle((200 + 140 * x, 200 - 140 * y), 140 * radius, colour)
        return np.asarray(image)


def offsets(these: Tensor, those: Tensor) -> tuple[Tensor, Tensor]:
    """From each of `those` to each of `these`: vectors [B, these, those, 2], and their lengths."""
    offset = these[:, :, None] - those[:, None]
    return offset, offset.square().sum(3).sqrt()
