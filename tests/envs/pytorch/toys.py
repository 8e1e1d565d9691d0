"""Tiny envs in PyTorch, whose values are known."""

from typing import NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete

from rlcore.envs.pytorch import TorchEnv, TorchGame


class Gamble(TorchEnv):
    """Action 0 pays 1 and ends it. Action 1 pays `prize` half the time, and play goes on."""

    observation_space, action_space, max_episode_steps = Discrete(1), Discrete(2), 4

    def __init__(self, prize=3.0):
        self.prize = prize

    def reset(self, count, random):
        return {"luck": random.normal()}

    def step(self, state, action, random):
        reward = torch.where(action == 0, 1.0, self.prize * random.integers(2))
        return {"luck": random.normal()}, reward, action == 0

    def observe(self, state):
        return torch.zeros_like(state["luck"])


class Fickle(Gamble):
    """Now and then it meets an integer that compiled code cannot hold, and PyTorch takes over."""

    def step(self, state, action, random):
        large = (state["luck"] > 2.5).long() * 2**23 * 4 + 1
        state, reward, terminated = super().step(state, action, random)
        return state, reward + large % 2, terminated


class Faulty(Gamble):
    def __init__(self, fault):
        self.fault, self.prize, self.seen = fault, 1.0, []

    def step(self, state, action, random):
        state, reward, terminated = super().step(state, action, random)
        match self.fault:
            case "reward shape":
                reward = reward[:, None]
            case "reward":
                reward = reward / 0 * 0
            case "state":
                state = {"luck": state["luck"].log()}
                reward = reward + state["luck"]
            case "dtype":
                state = {"luck": state["luck"] > 0}
            case "double":
                state = {"luck": state["luck"].double()}
            case "python":
                reward = reward * float(reward.max().item() >= 0)
        return state, reward, terminated

    def observe(self, state):
        obs = super().observe(state)
        return {"observation shape": obs[:, None], "category": obs + 1}.get(self.fault, obs)

    def action_mask(self, state):
        return torch.zeros(len(state["luck"]), 2) if self.fault == "mask" else None


class Dot(TorchEnv):
    """An image with one lit pixel, and a continuous action that is paid for being near 3."""

    observation_space = Dict(image=Box(0, 255, (8, 8, 3), np.uint8), place=Box(0, 7, (1,)))
    action_space, max_episode_steps = Box(2, 6, (1,)), 3

    def reset(self, count, random):
        return {"place": random.integers(8)}

    def step(self, state, action, random):
        return state, -(action[:, 0] - 3).abs(), state["place"] < 0

    def observe(self, state):
        is_lit = (torch.arange(8) == state["place"][:, None])[:, :, None, None]
        return {"image": 255.0 * is_lit.expand(-1, 8, 8, 3), "place": state["place"][:, None]}


class Time(NamedTuple):
    round: torch.Tensor


class Shifts(TorchGame):
    """Seat 0 dies after two rounds, and seat 2 joins in the fourth. All get the round's number."""

    players, teams = ("early", "whole", "late"), "together"
    observation_space, action_space, max_episode_steps = Discrete(6), Discrete(2), 5

    def reset(self, count, random):
        return Time(torch.zeros(count, dtype=torch.int64))

    def to_move(self, state):
        return state.round[:, None] >= torch.tensor([0, 0, 3])

    def step(self, state, action, random):
        state = state._replace(round=state.round + 1)
        rounds = state.round[:, None].expand(-1, 3)
        return state, rounds, rounds >= torch.tensor([2, 9, 9])

    def observe(self, state, seat):
        return state.round

    def critic_state(self, state):
        return 10.0 * state.round[:, None]
