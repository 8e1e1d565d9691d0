"""An env that fails, or signals its own process, when told to."""

import os
import signal
import sys
from pathlib import Path

import gymnasium
import numpy as np


class Fragile(gymnasium.Env):
    """A `fault` strikes at step 40. With a `marker` file to leave, it strikes only once."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, fault="none", marker=None, data=()):
        self.fault, self.marker, self.steps = fault, marker and Path(marker), 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.steps == 40 and self.fault != "none" and not (self.marker and self.marker.exists()):
            if self.marker:
                self.marker.touch()
            self._strike()
        return np.zeros(1, np.float32), float(action), True, False, {}

    def _strike(self):
        if self.fault == "exit":
            sys.exit("the env gave up")
        if not self.fault.startswith("SIG"):
            raise ValueError(self.fault)
        os.kill(os.getpid(), signal.Signals[self.fault])
