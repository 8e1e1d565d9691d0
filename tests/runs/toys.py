"""Small envs and hooks for the tests of runs. Configs name them, so they are importable."""

import signal
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from tests.helpers import Steady


class Days(Steady):
    """Each reset moves on to the next of 100 days, and day d pays d."""

    def __init__(self):
        super().__init__(1, terminates=True)
        self.day = -1

    def reset(self, **keys):
        self.day = (self.day + 1) % 100
        return super().reset(**keys)

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, float(self.day), *rest


class Tape(Steady):
    """Reads on through its data at each step, and never rewinds. Step n pays n."""

    read = 0

    def step(self, action):
        obs, _, *rest = super().step(action)
        self.read += 1
        return obs, float(self.read), *rest


class OnlyOne(Steady):
    """Holds a port until it is closed."""

    taken = False

    def __init__(self):
        assert not OnlyOne.taken, "the port is in use"
        OnlyOne.taken = True
        super().__init__(5, terminates=True)

    def close(self):
        OnlyOne.taken = False


class Aliased(gymnasium.Env):
    """Three cells look alike and the middle one swaps the controls, so a fixed choice loops."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.t = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.x = max(0, self.x + (1 if (action == 1) != (self.x == 1) else -1))
        self.t += 1
        return np.ones(1, np.float32), -1.0, self.x == 3, self.t >= 100, {}


class Guessed(Steady):
    """An opponent punishes a repeated action, so only a random policy scores."""

    last = None

    def step(self, action):
        obs, _, *rest = super().step(action)
        reward, self.last = float(action != self.last), action
        return obs, reward, *rest


class Bandit(Steady):
    """Action 1 pays, and so does luck from NumPy's global generator."""

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, action + 0.1 * np.random.normal(), *rest


class Account(Steady):
    """Needs its key, and gives it away in its error."""

    def __init__(self, api_key, url="", fails=False):
        super().__init__()
        assert api_key == "hunter2hunter2"
        self.fault = fails and f"{url} refused {api_key}"

    def step(self, action):
        if self.fault:
            raise ConnectionError(self.fault)
        return super().step(action)


class Signalling(Steady):
    """Only a copy that is not the first two sends the signal, which makes it an evaluation's."""

    made, number, steps_after = 0, signal.SIGINT, 0

    def __init__(self):
        super().__init__()
        Signalling.made += 1
        self.sends = Signalling.made == 3

    def step(self, action):
        if self.sends:
            signal.raise_signal(self.number)
            Signalling.steps_after += 1
        return super().step(action)


class Recorder:
    calls: ClassVar[list] = []

    def __init__(self, label):
        self.label = label

    def __call__(self, step, scalars):
        self.calls.append((self.label, step))


def stop_after(step, scores, agent, steps):
    return step >= steps
