"""A game of one's own: python train.py env=pettingzoo env.id=examples.nim

Players take one, two or three stones in turn, and whoever takes the last one wins.
"""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import AECEnv


class Nim(AECEnv):
    def __init__(self, stones=21):
        self.possible_agents, self.start = ["north", "south"], stones
        self.observations = Dict(stones=Discrete(stones + 1), action_mask=Box(0, 1, (3,), np.int8))
        self.actions = Discrete(3)

    def observation_space(self, agent):
        return self.observations

    def action_space(self, agent):
        return self.actions

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.stones = ["north", "south"], "north", self.start
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return {"stones": self.stones, "action_mask": np.int8(np.arange(3) < self.stones)}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        self.agent_selection = other = "south" if mover == "north" else "north"
        self.stones -= action + 1
        won = int(self.stones == 0)
        self._cumulative_rewards[mover] = 0
        self.rewards = {mover: won, other: -won}
        self.terminations = dict.fromkeys(self.agents, bool(won))
        self._accumulate_rewards()


def env(**kwargs):
    return Nim(**kwargs)
