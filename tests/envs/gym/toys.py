"""Tiny Gymnasium envs whose right answers are known."""

import os
import random
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple


class Counter(gymnasium.Env):
    """Shows its step count and a random number in one reused buffer, and pays 1 a step."""

    observation_space = Box(0, 100, (2,))
    action_space = Discrete(2)

    def __init__(self, length=3, ending=(True, False), fault=None):
        self.length, self.ending, self.fault = length, ending, fault
        self.buffer = np.zeros(2, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.buffer[:] = 0, self.np_random.random()
        return self.buffer if self.fault == "old reset" else (self.buffer, {})

    def step(self, action):
        self.buffer[0] += 1
        flags = self.ending if self.buffer[0] == self.length else (False, False)
        answer = [self.buffer, 1, *flags, {"is_success": action == 1}]
        match self.fault:
            case "nan obs":
                self.buffer[1] = np.nan
            case "nan reward":
                answer[1] = np.float32("nan")
            case "two rewards":
                answer[1] = np.ones(2)
            case "old step":
                del answer[3]
            case "short mask":
                answer[4]["action_mask"] = [1]
            case "empty mask":
                answer[4]["action_mask"] = [0, 0]
            case "chatty":
                os.write(1, b"hello\n")
            case "raise":
                raise KeyError("broken")
            case "exit":
                os._exit(3)
        return tuple(answer)


class Costly(gymnasium.Env):
    """Shows its step count, and costs half of that for action 1. A reset's info is a decoy."""

    observation_space, action_space = Box(0, 99, (1,)), Discrete(2)

    def __init__(self, length=3, change=None):
        self.length, self.change, self.pair = length, change, np.zeros(2)

    def reset(self, *, seed=None, options=None):
        self.count, self.pair[:] = 0, -1
        return np.zeros(1, np.float32), {"cost": -1, "pair": None}

    def step(self, action):
        self.count += 1
        self.pair[:] = self.count, action
        last = self.count == self.length
        info = {"cost": self.count / 2 if action else 0, "last": last, "pair": self.pair}
        if self.change and self.count == 2:
            info = self.change(info)
        return np.full(1, self.count, np.float32), 1.0, last, False, info


class Strict(gymnasium.Env):
    """Raises on an illegal action. Each head pays for the highest value that its mask allows.

    The observation is nested and the action composite. `convention` says where the mask goes.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    action_space = MultiDiscrete([3, 4], start=[1, -2])
    length = 4

    def __init__(self, convention="info", render_mode=None):
        self.convention, self.render_mode = convention, render_mode
        best = Tuple([Discrete(3, start=1), Dict(second=Box(-2, 1, (), np.int8))])
        mask = {"action_mask": MultiBinary(7)} if convention == "observation" else {}
        self.observation_space = Dict(best=best, noise=Box(0, 1, (2, 2)), **mask)
        if convention == "method":
            self.action_masks = lambda: np.concatenate(self.masks)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.deal()

    def step(self, action):
        assert self.action_space.contains(action)
        for mask, index in zip(self.masks, action - self.action_space.start, strict=True):
            assert mask[index], "illegal action"
        reward = np.mean(action == self.best) / self.length
        self.steps += 1
        obs, info = self.deal()
        return obs, reward, self.steps == self.length, False, info

    def deal(self):
        draws = self.np_random.random(11, np.float32)
        self.masks = [
            (part >= min(0.4, part.max())).astype("i1") for part in (draws[:3], draws[3:7])
        ]
        self.best = [mask.nonzero()[0][-1] for mask in self.masks] + self.action_space.start
        obs = {"best": (self.best[0], {"second": self.best[1]}), "noise": draws[7:].reshape(2, 2)}
        if self.convention == "observation":
            obs["action_mask"] = np.concatenate(self.masks)
        return obs, {"action_mask": tuple(self.masks)} if self.convention == "info" else {}

    def render(self):
        return np.full((8, 8, 3), self.steps / self.length) if self.render_mode else None


class Cue(gymnasium.Env):
    """Pays `prize` for naming a hidden bit, which shows in the form that `look` says."""

    action_space = Discrete(2, start=5)
    LOOKS = {  # noqa: RUF012
        "huge": (Box(-np.inf, np.inf, (2,)), 1e6, 5e4),
        "tiny": (Box(-np.inf, np.inf, (2,)), 0, 1e-5),
        "grid": (Box(0, 255, (5, 5, 3), np.uint8), 1, 1),
        "picture": (Box(0, 255, (12, 12, 3), np.uint8), 0, 255),
    }

    def __init__(self, look, prize=1.0):
        self.observation_space, self.background, self.signal = self.LOOKS[look]
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit = int(self.np_random.integers(2))
        obs = np.full(self.observation_space.shape, self.background, self.observation_space.dtype)
        obs[-self.bit] += self.signal
        return obs, {}

    def step(self, action):
        reward = self.prize * (action == 5 + self.bit)
        return self.reset()[0], reward, True, False, {}


class Dial(gymnasium.Env):
    """Pays more the nearer the action is to 700, on a dial from 0 to 1000."""

    observation_space = Discrete(1)
    action_space = Box(0, 1000, (), np.float64)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return 0, -abs(action - 700), True, False, {}


class GlobalDice(Dial):
    """Draws from the global generators, as it is built and as it plays."""

    observation_space = Box(0, 1, (3,))

    def __init__(self):
        self.built = np.random.random()

    def reset(self, *, seed=None, options=None):
        return np.float32([self.built, random.random(), np.random.random()]), {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


class Coin(gymnasium.Env):
    """Shows a coin as `show(coin)`, a member of `space` or not, and pays 1 for naming it."""

    action_space = Discrete(2)

    def __init__(self, space, show):
        self.observation_space, self.show = space, show

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coin = int(self.np_random.integers(2))
        return self.show(self.coin), {}

    def step(self, action):
        reward = float(action == self.coin)
        return self.reset()[0], reward, True, False, {}


class Timed(gymnasium.Env):
    """Shows a Unix time and a small number in float64, and a picture if asked. Its continuous
    action has wide bounds, a lone bound and narrow ones.
    """

    def __init__(self, picture=False, continuous=False):
        pixels = {"picture": Box(0, 255, (1, 8, 8), np.uint8)} if picture else {}
        numbers = Box(-np.inf, np.inf, (2,), np.float64)
        self.observation_space = Dict(coin=Discrete(2), numbers=numbers, **pixels)
        wide = Box(np.float32([-1e6, -100, 0]), np.float32([1e6, np.inf, 5]))
        self.action_space = wide if continuous else Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        coin, number = int(self.np_random.integers(2)), self.np_random.random()
        obs = {"coin": coin, "numbers": np.array([1.7e9 + 30 * coin, number])}
        return obs | {"picture": np.full((1, 8, 8), 200 * coin, np.uint8)}, {}

    def step(self, action):
        return self.reset()[0], 1 / (1 + np.abs(action).sum()), True, False, {}


class Diary(Counter):
    """Notes its process in a folder. An episode is a day, and pays the number of those before."""

    def __init__(self, folder):
        super().__init__(length=1)
        (Path(folder) / str(os.getpid())).touch()
        self.day = -1

    def step(self, action):
        obs, _, *rest = super().step(action)
        self.day += 1
        return obs, self.day, *rest


class Chat(Dial):
    observation_space = Text(5)


gymnasium.register("ToyCounter-v0", Counter)
