"""Kuhn poker, whose best play bluffs: python train.py env=pettingzoo env.id=examples.kuhn

Each player antes one chip and is dealt one of three cards. They then pass or bet one more, in turn.
"""

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete
from pettingzoo import AECEnv

HISTORIES = ["", "p", "b", "pb"]  # those after which someone is to move
FOLDS = {"bp": 1, "pbp": -1}  # what the first player then wins
SHOWDOWNS = {"pp": 1, "bb": 2, "pbb": 2}  # what the higher card then wins


class Kuhn(AECEnv):
    possible_agents = ("first", "second")

    def observation_space(self, agent):
        return MultiDiscrete([3, len(HISTORIES)])

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.history = list(self.possible_agents), "first", ""
        self.cards = dict(
            zip(self.agents, np.random.default_rng(seed).permutation(3), strict=False)
        )
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        history = HISTORIES.index(self.history) if self.history in HISTORIES else 0
        return np.array([self.cards[agent], history])

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.history += "pb"[action]
        self.agent_selection = self.possible_agents[len(self.history) % 2]
        if self.history not in HISTORIES:
            higher = np.sign(self.cards["first"] - self.cards["second"])
            won = FOLDS.get(self.history) or higher * SHOWDOWNS[self.history]
            self.rewards = {"first": won, "second": -won}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()


def env():
    return Kuhn()
