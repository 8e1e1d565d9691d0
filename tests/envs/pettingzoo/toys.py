"""Tiny games whose values are known."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import AECEnv, ParallelEnv


class Scripted(AECEnv):
    """`turns` lists (mover, reward of a, reward of b). The observation is the number of the turn.

    After the last turn the game ends as `ending` says. `leaves` is a turn after which "a" is out.
    """

    metadata = {"name": "scripted"}  # noqa: RUF012

    def __init__(self, turns, ending="terminations", leaves=None, players="ab", forgetful=False):
        self.turns, self.ending, self.leaves, self.forgetful = turns, ending, leaves, forgetful
        self.possible_agents = list(players)

    def observation_space(self, agent):
        return Dict(observation=Discrete(len(self.turns) + 1), action_mask=Box(0, 1, (2,), np.int8))

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.turn = self.possible_agents[:], 0
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}
        self.agent_selection = self.turns[0][0]

    def observe(self, agent):
        to_move = agent == self.agent_selection and self.turn < len(self.turns)
        return {"observation": self.turn, "action_mask": np.array([0, to_move], np.int8)}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            return self._was_dead_step(action)
        assert action == 1, "illegal"
        if not self.forgetful:
            self._cumulative_rewards[agent] = 0
        paid = dict(zip("ab", self.turns[self.turn][1:], strict=True))
        self.rewards = {name: paid[name] for name in self.agents}
        self._accumulate_rewards()
        self.turn += 1
        if self.turn == len(self.turns):
            setattr(self, self.ending, dict.fromkeys(self.agents, True))
        else:
            self.agent_selection = self.turns[self.turn][0]
        if self.turn - 1 == self.leaves:
            self.terminations["a"] = True
            self._deads_step_first()


class Endless(Scripted):
    """Each player is paid 1 on the other's move, for ever, but a match is cut after `turns`."""

    def __init__(self, turns):
        super().__init__([("a", 0, 1), ("b", 1, 0)] * turns, "truncations")
        del self.turns[turns:]

    def observation_space(self, agent):
        return Dict(observation=Discrete(2), action_mask=Box(0, 1, (2,), np.int8))

    def observe(self, agent):
        mask = super().observe(agent)["action_mask"]
        return {"observation": 0, "action_mask": mask | mask[::-1]}

    def step(self, action):
        super().step(None if action is None else 1)


class Exclusive(Scripted):
    """Only one can be open, and "b" is paid the number of the match before it moves."""

    is_open = False

    def __init__(self):
        assert not Exclusive.is_open
        Exclusive.is_open, self.matches = True, 0
        super().__init__([None] * 2)

    def reset(self, seed=None, options=None):
        self.turns = [("a", 0, self.matches), ("b", 0, 0)]
        self.matches += 1
        super().reset()

    def close(self):
        Exclusive.is_open = False


class Dealt(Scripted):
    """Chance decides what the second move pays."""

    def __init__(self):
        super().__init__([None] * 2)

    def reset(self, seed=None, options=None):
        self.turns = [("a", 0, 0), ("b", 0, np.random.default_rng(seed).integers(2))]
        super().reset()


class Bids(ParallelEnv):
    """Two rounds, in each of which the higher bid wins a point. The info's mask bars a bid of 3."""

    possible_agents = ("left", "right")

    def observation_space(self, agent):
        return Discrete(3)

    def action_space(self, agent):
        return Discrete(4)

    def reset(self, seed=None, options=None):
        self.agents, self.round = list(self.possible_agents), 0
        return self._each(0), self._each({"action_mask": np.array([1, 1, 1, 0], np.int8)})

    def step(self, actions):
        assert max(actions.values()) < 3, "illegal"
        self.round += 1
        lead = np.sign(actions["left"] - actions["right"])
        flags = self._each(self.round == 2), self._each(False)
        infos = self._each({"action_mask": np.array([1, 1, 1, 0], np.int8)})
        return self._each(self.round), {"left": lead, "right": -lead}, *flags, infos

    def _each(self, value):
        return dict.fromkeys(self.possible_agents, value)


def parallel_env():
    return Bids()
