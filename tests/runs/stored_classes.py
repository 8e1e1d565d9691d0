"""The user's code of some of the stored runs. Their checkpoints name it, so it stays as it is."""

import collections

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete

from rlcore.algorithms.dqn import DQN


class Pictures(gymnasium.Env):
    observation_space, action_space = Box(0, 255, (2, 8, 8), np.uint8), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.picture(), {}

    def step(self, action):
        self.steps += 1
        return self.picture(), float(action), self.steps == 8, False, {}

    def picture(self):
        return np.full((2, 8, 8), self.np_random.integers(4) * 60, np.uint8)


gymnasium.register("StoredPictures-v0", entry_point=Pictures)


class Keeper(DQN):
    """Has an optimiser that it steps itself, and plain state from `start` and from later."""

    def start(self, agent, setup):
        super().start(agent, setup)
        self.level = torch.nn.Parameter(torch.zeros(()))
        self.optimizer = torch.optim.Adam([self.level], lr=0.1)
        self.updates = 0

    def update(self, rollout, steps):
        super().update(rollout, steps)
        self.optimizer.zero_grad()
        (self.level - float(rollout.reward.mean())).square().backward()
        self.optimizer.step()
        if not self.updates:
            self.recent = collections.deque(maxlen=3)
        self.recent.append(steps)
        self.updates += 1


def shorten_episodes(step, scores, agent, envs):
    envs.set_attr("max_episode_steps", 20)
