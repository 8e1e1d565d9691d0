"""The opponents of self-play: frozen past versions of the agent that is learning."""

import copy
from typing import TYPE_CHECKING

import numpy as np

from rlcore.games.players import Opponent
from rlcore.interfaces import Array, State
from rlcore.native.random import derive_seed

if TYPE_CHECKING:
    from rlcore.agents.base import Agent

_RETENTION = 0.98  # how much of a version's record is kept with each new result
_LEAST_WEIGHT = 0.01  # so that a beaten version is still checked now and then


class Pool(Opponent):
    """Keeps up to `size` versions, and adds one every `snapshot_steps` env steps.

    The envs are split among `tables`, each of which plays one version until the next snapshot, so
    that a step costs a few batched passes however large the pool is. The first table plays the
    newest version. The others draw theirs, favouring those against which the learner does worst.
    A match under way at a snapshot changes hands, and its result goes to the version that ends it.
    Versions sample their actions, as the learner does.
    """

    def __init__(
        self,
        num_envs: int,
        learner: "Agent",
        size: int,
        snapshot_steps: int,
        tables: int,
        seats: int = 1,
    ) -> None:
        super().__init__(num_envs, [learner] * min(tables, num_envs), False, seats)
        self.size, self.snapshot_steps = size, snapshot_steps
        self.seated = np.zeros(len(self._tables), np.int64)  # each table's index in `versions`
        self.versions: list[Agent] = []
        self.points: list[float] = []  # the learner's recent points a match against each version
        self._learner = learner
        self._steps_to_snapshot = 0
        self._rng = np.random.default_rng(0)

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self._rng = np.random.default_rng(derive_seed(seed, 0))
        self.versions, self.points = [], []
        self._snapshot()

    def record(self, ended: Array, points: Array, steps: int | None = None) -> None:
        super().record(ended, points)
        versions = self.seated[self._table_of_env[ended]]
        for version, earned in zip(versions.tolist(), points.tolist(), strict=True):
            self.points[version] += (1 - _RETENTION) * (earned - self.points[version])
        self._steps_to_snapshot -= len(self._table_of_env) if steps is None else steps
        if self._steps_to_snapshot <= 0:
            self._snapshot()

    def chances(self) -> Array:
        """The chance of each version being drawn for a table."""
        weights = (1 - np.array(self.points)) ** 2 + _LEAST_WEIGHT
        return weights / weights.sum()

    def state_dict(self) -> State:
        return super().state_dict() | {
            "versions": [version.state_dict() for version in self.versions],
            "points": list(self.points),
            "seated": self.seated.copy(),
            "steps_to_snapshot": self._steps_to_snapshot,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.versions = [copy.deepcopy(self._learner) for _ in state["versions"]]
        for version, saved in zip(self.versions, state["versions"], strict=True):
            version.load_state_dict(saved)
        self.points = list(state["points"])
        self.seated[...] = state["seated"]
        self._players = [self.versions[index] for index in self.seated]
        self._steps_to_snapshot = state["steps_to_snapshot"]
        self._rng.bit_generator.state = state["rng"]

    def _snapshot(self) -> None:
        if len(self.versions) == self.size:
            weakest = int(np.argmax(self.points))
            del self.versions[weakest], self.points[weakest]
        self.versions.append(copy.deepcopy(self._learner))
        self.points.append(0.5)
        self.seated[0] = len(self.versions) - 1
        self.seated[1:] = self._rng.choice(len(self.points), len(self.seated) - 1, p=self.chances())
        self._players = [self.versions[index] for index in self.seated]
        self._steps_to_snapshot = self.snapshot_steps
