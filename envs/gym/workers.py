"""Steps groups of Gymnasium envs in subprocesses."""

import pickle
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space
from gymnasium.envs.registration import EnvSpec

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.spaces import Structure

from ..processes import Processes, Worker, bytes_of, pickled, seed_globals, shares
from .base import Stepper
from .group import Group
from .making import Recipe


class Workers(Stepper):
    """Behaves as one `Group` of `count` envs. `spec` is registered in each worker first."""

    def __init__(
        self,
        recipe: Recipe,
        spec: EnvSpec | None,
        count: int,
        spaces: tuple[Space, Space],
        info_stats: Sequence[str],
        structure: Structure,
        workers: int,
    ) -> None:
        super().__init__(count, structure.noted_on(*spaces), info_stats)
        self._shares = shares(count, workers)
        self._order = pickled((recipe, spec, spaces, info_stats, structure), "It")
        self.pool = Processes(_GymWorker, [bytes_of(_filled(self), own) for own in self._shares])
        with self.pool.closed_on_failure():
            self.build()

    def build(self) -> None:
        """Have each worker make its envs, in place of any that it has."""
        # Envs that were built here would draw from this generator, which a run seeds.
        seeds = np.random.randint(2**31, size=len(self._shares)).tolist()
        counts = [share.stop - share.start for share in self._shares]
        self.pool.ask([("build", self._order, *own) for own in zip(counts, seeds, strict=True)])

    def reset(self, seeds: Array) -> None:
        self.pool.ask([("reset", seeds[share]) for share in self._shares])

    def step(self, actions: Array, active: Array | None) -> None:
        actions = actions.astype(np.float32, copy=False)
        messages = [
            ("step", actions[share].tobytes(), None if active is None else active[share])
            for share in self._shares
        ]
        answers = self.pool.ask(messages)
        if self._extras_reader:
            for share, extras in zip(self._shares, answers, strict=True):
                for name, values in extras.items():
                    self._extras_reader.put(name, share, values)

    def read_extras(self, names: Sequence[str]) -> None:
        super().read_extras(names)
        self.pool.ask_all("read_extras", names)

    def set_attr(self, name: str, value: Any) -> None:
        self.pool.set_attr(name, value)

    def get_attr(self, name: str) -> list[Any]:
        return self.pool.get_attr(name)

    def watch(self) -> None:
        self.pool.ask_all("watch")

    def render(self) -> Any:
        return self.pool.ask([("render",)])[0]

    def render_ending(self) -> Array | None:
        return self.pool.ask([("render_ending",)])[0]

    def close(self) -> None:
        self.pool.close()


def _filled(stepper: Stepper) -> list[Array]:
    """Every array that a step fills."""
    return [stepper.obs, stepper.mask, *stepper.result[:6]]


class _GymWorker(Worker):
    group: Group

    def build(self, order: bytes, count: int, seed: int) -> None:
        if self.buffers:
            self.group.close()
        seed_globals(seed)  # for what modules draw as they are imported
        recipe, spec, spaces, info_stats, structure = pickle.loads(order)
        if spec is not None:  # a factory may make an id that only the user's script has registered
            gymnasium.registry[spec.id] = spec
        seed_globals(seed + 1)  # now PyTorch's too, if the env uses it
        self.group = Group(recipe.make_many(count), info_stats, structure)
        if (self.group.observations.space, self.group.actions.space) != spaces:
            raise RlcoreError("Its copies have different spaces.")
        self.buffers = bytes_of(_filled(self.group))

    def reset(self, seeds: Array) -> None:
        seed_globals(int(seeds[0, 3]))
        self.group.reset(seeds)

    def step(self, actions: bytes, active: Array | None) -> dict[str, Array]:
        self.group.step(np.frombuffer(actions, np.float32).reshape(self.group.count, -1), active)
        return self.group.extras
