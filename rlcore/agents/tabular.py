"""An agent that is a table of Q-values."""

import math

import numpy as np

from rlcore.agents.base import Agent
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Setup, State
from rlcore.native.choose import Rule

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

    def scores(self, obs: Array) -> Array:
        states = self.states(obs)
        return np.where(self.chosen[states], np.inf, self.q[states]).astype(np.float32)

    def values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        return np.where(mask, self.q[self.states(obs)], -np.inf).max(axis=-1)

    def action_values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        return self.q[self.states(obs)]

    def state_dict(self) -> State:
        return {"q": self.q.copy(), "chosen": self.chosen.copy()}

    def load_state_dict(self, state: State) -> None:
        self.q[...], self.chosen[...] = state["q"], state["chosen"]


class ExploringTabularAgent(TabularAgent):
    """Its own policy, whose values `q` holds, acts at random with chance `epsilon`."""

    on_policy = True
    epsilon = 0.0

    def rule(self, greedy: bool, epsilon: float = 0.0) -> Rule:
        return super().rule(greedy, epsilon if greedy else self.epsilon)

    def action_probabilities(
        self, obs: Array, mask: Array, greedy: bool = False, memory: Array | None = None
    ) -> Array:
        epsilon = 0.0 if greedy else self.epsilon
        uniform = mask / mask.sum(axis=1, keepdims=True)
        return (1 - epsilon) * super().action_probabilities(obs, mask) + epsilon * uniform

    def values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        mean = np.where(mask, self.q[self.states(obs)], 0.0).sum(axis=-1) / mask.sum(axis=-1)
        return (1 - self.epsilon) * super().values(obs, mask) + self.epsilon * mean

    def state_dict(self) -> State:
        return super().state_dict() | {"epsilon": self.epsilon}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.epsilon = state["epsilon"]
