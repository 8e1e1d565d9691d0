"""An agent that is a table of Q-values."""

import math
from typing import Any

import numpy as np

from rlcore.agents.base import Agent
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Setup, State
from rlcore.native.jit import jit
from rlcore.native.random import uniform

MAX_ENTRIES = 20_000_000


class TabularAgent(Agent):
    """Greedy in `q` [S, A], in which an action known to be illegal is -inf.

    A solver also sets `chosen` [S, A] bool, because at discount 1 not every way of breaking ties in
    Q reaches the goal.
    """

    value_based = True
    on_policy = False

    def __init__(self, setup: Setup, initial_q: float = 0.0) -> None:
        super().__init__(setup.observation_space, setup.action_space, setup.gamma)
        layout = self.observations.layout
        if layout.numbers or layout.images or len(self.heads) != 1:
            raise RlcoreError(
                "A tabular algorithm needs discrete observations and one discrete action, which "
                "this env does not have. Use algo=ppo, or an env such as env=maze."
            )
        shape = math.prod(layout.categories), int(self.heads[0])
        if math.prod(shape) > MAX_ENTRIES:
            raise RlcoreError(
                f"A table of {shape[0]:,} states by {shape[1]} actions is over the limit of "
                f"{MAX_ENTRIES:,} entries. Use algo=dqn."
            )
        self.q = np.full(shape, float(initial_q))
        self.chosen = np.zeros(shape, bool)
        self._strides = np.cumprod((1, *layout.categories[:0:-1]))[::-1]

    def states(self, obs: Array) -> Array:
        """The table's row for each observation: [..., W] to [...]."""
        return obs.astype(np.int64) @ self._strides

    def exploration(self, greedy: bool, epsilon: float) -> float:
        """The chance of a uniformly random legal action."""
        return epsilon

    def _choose(
        self, obs: Array, mask: Array, rng: Array, greedy: bool, epsilon: float, *_: Any
    ) -> tuple[Array, Any]:
        states = self.states(obs)
        scores = np.where(self.chosen[states], np.inf, self.q[states]).astype(np.float32)
        if mask.shape != scores.shape or len(rng) != len(obs):
            raise ValueError("Each observation needs a mask and a random stream.")
        actions = np.empty((len(obs), 1), np.float32)
        _epsilon_greedy(scores, mask, rng, float(self.exploration(greedy, epsilon)), actions)
        return actions, 0.0

    def values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        return np.where(mask, self.q[self.states(obs)], -np.inf).max(axis=-1)

    def action_values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        return self.q[self.states(obs)]

    def state_dict(self) -> State:
        return super().state_dict() | {"q": self.q.copy(), "chosen": self.chosen.copy()}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.q[...], self.chosen[...] = state["q"], state["chosen"]


class ExploringTabularAgent(TabularAgent):
    """Its own policy, whose values `q` holds, acts at random with chance `epsilon`."""

    on_policy = True
    epsilon = 0.0

    def exploration(self, greedy: bool, epsilon: float) -> float:
        return epsilon if greedy else self.epsilon

    def action_probabilities(
        self, obs: Array, mask: Array, greedy: bool = False, memory: Array | None = None
    ) -> Array:
        epsilon = 0.0 if greedy else self.epsilon
        uniform = mask / mask.sum(axis=1, keepdims=True)
        return (1 - epsilon) * super().action_probabilities(obs, mask) + epsilon * uniform

    def values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        legal = np.maximum(mask.sum(axis=-1), 1)  # a terminal state may have none
        mean = np.where(mask, self.q[self.states(obs)], 0.0).sum(axis=-1) / legal
        return (1 - self.epsilon) * super().values(obs, mask) + self.epsilon * mean

    def state_dict(self) -> State:
        return super().state_dict() | {"epsilon": self.epsilon}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.epsilon = state["epsilon"]


@jit
def _epsilon_greedy(scores: Array, mask: Array, rng: Array, epsilon: float, actions: Array) -> None:
    for row in range(len(scores)):
        best, legal = 0, 0
        for index in range(scores.shape[1]):
            if mask[row, index] and (not legal or scores[row, index] > scores[row, best]):
                best = index
            legal += mask[row, index]
        if epsilon > 0 and uniform(rng[row]) < epsilon:
            skip = int(uniform(rng[row]) * legal)
            for index in range(scores.shape[1]):
                if mask[row, index] and skip == 0:
                    best = index
                skip -= mask[row, index]
        actions[row, 0] = best
