"""An env for curricula. It imports no PyTorch, so that its workers start quickly."""

from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class Paying(gymnasium.Env):
    """Its episodes pay `wage` on each of two steps."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)

    def __init__(self):
        self.wage, self.diary, self.password = 1, "", None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        if self.diary:
            Path(self.diary).write_text("step")
        self.steps += 1
        return np.ones(1, np.float32), self.wage, self.steps == 2, False, {}
