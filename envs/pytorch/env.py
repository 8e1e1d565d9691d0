"""A `TorchEnv` as a batched env."""

from typing import Any

import numpy as np

from rlcore.errors import named
from rlcore.interfaces import Array, BatchKernel, State, Step
from rlcore.spaces import Structure
from rlcore.spaces.sequences import DEFAULT_MAX_ITEMS
from rlcore.spaces.structure import DependsOnKey, MaxItems, UnitsKey

from .checks import load_rules
from .host import Host, RulesId, short_name
from .kernel import KernelSource
from .matches import TorchMatches
from .rules import TorchEnv


class PyTorchEnv(Host):
    """Takes the keys of `configs/env/pytorch.yaml`."""

    def __init__(
        self,
        num_envs: int,
        id: RulesId,
        kwargs: dict[str, Any],
        max_items: MaxItems = DEFAULT_MAX_ITEMS,
        units: UnitsKey = None,
        depends_on: DependsOnKey = None,
    ) -> None:
        self.name, self.num_envs = short_name(id), num_envs
        with named(self.name):
            rules = load_rules(id, TorchEnv, kwargs)
            self.matches = TorchMatches(rules, num_envs, Structure(max_items, units, depends_on))
        seats = self.matches.seats
        self.observation_space, self.action_space = seats.observations.space, seats.actions.space
        self.describe_as(rules)
        self.obs, self.mask = self.matches.obs[:, 0].copy(), self.matches.mask[:, 0].copy()
        self._no_stats = np.zeros((num_envs, 0), np.float32)
        self._source = KernelSource(self.matches, self.obs, self.mask)

    def batch_kernel(self) -> BatchKernel | None:
        return self._source.kernel() if type(self).step is PyTorchEnv.step else None

    def reset(self, seed: int) -> None:
        with named(self.name):
            self.matches.reset(seed)
        self._look()

    def step(self, actions: Array, active: Array | None = None) -> Step:
        rows = np.asarray(actions, np.float32).reshape(self.num_envs, 1, -1)
        with named(self.name):
            played = self.matches.play(rows, active)
        self._look()
        reward, terminated, truncated, _, obs, mask = played[:6]
        extras = {name: values[:, 0] for name, values in played.extras.items()}
        return Step(
            reward[:, 0],
            terminated[:, 0],
            truncated[:, 0],
            obs[:, 0],
            mask[:, 0],
            self._no_stats,
            extras,
        )

    def state_dict(self) -> State:
        return self.matches.state_dict()

    def load_state_dict(self, state: State) -> None:
        self.matches.load_state_dict(state)
        self._look()

    def arrays(self) -> dict[str, Array]:
        return self.matches.arrays() | {"obs": self.obs, "mask": self.mask}

    def _look(self) -> None:
        self.obs[...], self.mask[...] = self.matches.obs[:, 0], self.matches.mask[:, 0]
