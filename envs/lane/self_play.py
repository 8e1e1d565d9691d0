"""The opponents of self-play: frozen past versions of the agent that is learning."""

import copy
from typing import Any

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, State
from rlcore.native.random import derive_seed

_MEMORY = 0.98  # how much of a version's record is kept with each new result
_LEAST_WEIGHT = 0.01  # so that a beaten version is still checked now and then


class Pool:
    """Keeps up to `size` versions, and adds one every `snapshot_steps` env steps.

    The envs are split among `tables`, each of which plays one version until the next snapshot, so
    that a step costs a few batched passes however large the pool is. The first table plays the
    newest version. The others draw theirs, favouring those against which the learner does worst.
    A match under way at a snapshot changes hands, and its result goes to the version that ends it.
    """

    def __init__(self, num_envs: int, size: int, snapshot_steps: int, tables: int) -> None:
        self.size, self.snapshot_steps = size, snapshot_steps
        shares = np.array_split(np.arange(num_envs), min(tables, num_envs))
        self._tables = [slice(share[0], share[-1] + 1) for share in shares]
        self.table_of_env = np.repeat(np.arange(len(shares)), [len(share) for share in shares])
        self.seated = np.zeros(len(shares), np.int64)  # each table's index in `versions`
        self.versions: list[Any] = []
        self.points: list[float] = []  # the learner's recent points a match against each version
        self._learner: Any = None
        self._steps_to_snapshot = 0
        self._rng = np.random.default_rng(0)

    def attach(self, agent: Any) -> None:
        self._learner = agent

    def reset(self, seed: int) -> None:
        if self._learner is None:
            raise RlcoreError(
                "env.opponent=self needs an agent in training. "
                "Play against easy, normal, hard or a run folder instead."
            )
        self._rng = np.random.default_rng(derive_seed(seed, 0))
        self.versions, self.points = [], []
        self._snapshot()

    def choose(self, obs: Array, mask: Array, rng: Array, greedy: bool = False) -> Array:
        """Actions [N, H]. They are always sampled, as the learner's own are."""
        tables = zip(self.seated, self._tables, strict=True)
        return np.concatenate(
            [self.versions[index].choose(obs[at], mask[at], rng[at]) for index, at in tables]
        )

    def record(self, points: dict[int, Any]) -> None:
        """Count one step of all envs. `points` has the learner's for each env whose match ended."""
        for env, earned in points.items():
            version = self.seated[self.table_of_env[env]]
            self.points[version] += (1 - _MEMORY) * (float(earned) - self.points[version])
        self._steps_to_snapshot -= len(self.table_of_env)
        if self._steps_to_snapshot <= 0:
            self._snapshot()

    def chances(self) -> Array:
        """The chance of each version being drawn for a table."""
        weights = (1 - np.array(self.points)) ** 2 + _LEAST_WEIGHT
        return weights / weights.sum()

    def state_dict(self) -> State:
        return {
            "versions": [version.state_dict() for version in self.versions],
            "points": list(self.points),
            "seated": self.seated.copy(),
            "steps_to_snapshot": self._steps_to_snapshot,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        self.versions = [copy.deepcopy(self._learner) for _ in state["versions"]]
        for version, saved in zip(self.versions, state["versions"], strict=True):
            version.load_state_dict(saved)
        self.points = list(state["points"])
        self.seated[...] = state["seated"]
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
        self._steps_to_snapshot = self.snapshot_steps
