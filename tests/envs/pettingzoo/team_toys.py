"""Tiny games of several players, whose values are known."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import AECEnv, ParallelEnv


class Rounds(ParallelEnv):
    """A subclass gives `view` and `pay`. Each player is in play for its span of the rounds."""

    possible_agents, rounds, spans = ("a", "b"), 1, None
    sees, does = Discrete(1), Discrete(2)

    def observation_space(self, agent):
        return self.sees

    def action_space(self, agent):
        return self.does

    def reset(self, seed=None, options=None):
        self.rng, self.round = np.random.default_rng(seed), 0  # fresh entropy without a seed
        self.secret = int(self.rng.integers(3))
        self.agents = self.in_play()
        return {name: self.view(name) for name in self.agents}, {}

    def step(self, actions):
        assert sorted(actions) == sorted(self.agents)
        rewards = self.pay(actions)
        self.round += 1
        self.agents = self.in_play()
        views = {name: self.view(name) for name in {*actions, *self.agents}}
        infos = {name: {"round": self.round} for name in views}
        return views, rewards, {name: name not in self.agents for name in views}, {}, infos

    def in_play(self):
        spans = self.spans or dict.fromkeys(self.possible_agents, range(self.rounds))
        return [name for name in self.possible_agents if self.round in spans[name]]

    def view(self, name):
        return 0


class Relay(Rounds):
    """Player a dies early, c joins late, and d dies and comes back. Each move pays its player."""

    possible_agents, sees = ("a", "b", "c", "d"), Discrete(6)
    spans = {"a": range(2), "b": range(5), "c": range(3, 5), "d": (0, 2, 3)}  # noqa: RUF012
    wages = {"a": 1, "b": 2, "c": 4, "d": 8}  # noqa: RUF012

    def view(self, name):
        return self.round

    def pay(self, actions):
        return {name: self.wages[name] for name in actions}


class TurnRelay(AECEnv):
    """The turns go a, b, a, c, b, c. "a" is out after the third, on which "c" joins."""

    possible_agents, turns = ("a", "b", "c"), "abacbc"

    def observation_space(self, agent):
        return Discrete(7)

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.turn, self.agent_selection = [], 0, "a"
        self.rewards, self._cumulative_rewards = {}, {}
        self.terminations, self.truncations, self.infos = {}, {}, {}
        self.join("a")
        self.join("b")

    def join(self, name):
        self.agents.append(name)
        self.rewards[name] = self._cumulative_rewards[name] = 0
        self.terminations[name] = self.truncations[name] = False
        self.infos[name] = {}

    def observe(self, agent):
        return self.turn

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self._cumulative_rewards[self.agent_selection] = 0
        self.rewards = dict.fromkeys(self.agents, 2**self.turn)  # all who are in are paid
        self._accumulate_rewards()
        self.turn += 1
        if self.turn == len(self.turns):
            self.terminations = dict.fromkeys(self.agents, True)
            return None
        self.agent_selection = self.turns[self.turn]
        if self.turn == 3:
            self.terminations["a"] = True
            self.join("c")
            self._deads_step_first()


class Hunt(Rounds):
    """Both get 1 if both name the shown quarry. The safe last action pays both 0.1."""

    sees, does = Discrete(3), Discrete(4)

    def view(self, name):
        return self.secret

    def pay(self, actions):
        moves = list(actions.values())
        return dict.fromkeys(actions, 1.0 if moves == [self.secret] * 2 else 0.1 * moves.count(3))


class Rope(Rounds):
    """Both see the same. "a" gains when they pull left, and "b" when they pull right."""

    def pay(self, actions):
        pull = actions["a"] + actions["b"] - 1
        return {"a": -pull, "b": pull}


class Doubles(Rounds):
    """The pair with the higher sum wins 1 each. The pairs are a with c, and b with d."""

    possible_agents, does = ("a", "b", "c", "d"), Discrete(3)

    def pay(self, actions):
        lead = np.sign(actions["a"] + actions["c"] - actions["b"] - actions["d"])
        return {"a": lead, "b": -lead, "c": lead, "d": -lead}


class Race(Rounds):
    """One of three wins 1, by chance, and the others get nothing."""

    possible_agents = ("a", "b", "c")

    def pay(self, actions):
        return {name: seat == self.secret for seat, name in enumerate(self.possible_agents)}


class Unpaid(Rounds):
    def pay(self, actions):
        return {}


class Signal(Rounds):
    """The speaker sees a secret far from zero, and the listener must name it from what is said."""

    possible_agents, rounds = ("speaker", "listener"), 2

    def observation_space(self, agent):
        heard = Dict(heard=Discrete(4), action_mask=Box(0, 1, (4,), np.int8))
        return Box(-np.inf, np.inf, (1,), np.float64) if agent == "speaker" else heard

    def action_space(self, agent):
        return Discrete(3) if agent == "speaker" else Discrete(4, start=10)

    def view(self, name):
        if name == "speaker":
            return np.array([1000.0 + self.secret])
        return {"heard": self.said if self.round else 3, "action_mask": np.int8([1, 1, 1, 0])}

    def pay(self, actions):
        assert actions["listener"] != 13, "illegal"
        self.said = actions["speaker"]
        return dict.fromkeys(actions, self.round == 1 and actions["listener"] == 10 + self.secret)


class Veiled(Rounds):
    """Both are paid the secret, which only `state` shows, and 1 more for naming it."""

    does = Discrete(3)

    def state(self):
        return np.array([self.secret], np.float32)

    def pay(self, actions):
        return dict.fromkeys(actions, self.secret + (actions["a"] == self.secret))


class Lopsided(Rounds):
    """Rock, paper and scissors, in which rock's win pays double. The best mix is 1 : 2 : 1."""

    does, payoffs = Discrete(3), np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])

    def pay(self, actions):
        won = self.payoffs[actions["a"], actions["b"]]
        return {"a": won, "b": -won}
