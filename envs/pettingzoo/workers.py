"""Plays groups of PettingZoo games in subprocesses."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlcore.games import Matches, Round
from rlcore.interfaces import Array
from rlcore.native.random import derive_seed

from ..processes import Processes, Worker, bytes_of, seed_globals, shares
from .matches import Recipe, ZooMatches


class WorkerMatches(Matches):
    """Behaves as one `ZooMatches` of `count` games."""

    def __init__(self, recipe: Recipe, count: int, workers: int) -> None:
        with contextlib.closing(ZooMatches(recipe, 1)) as one:
            self.seats, self.metadata, self.structure = one.seats, one.metadata, one.structure
            self.obs, self.mask = one.obs.repeat(count, 0), one.mask.repeat(count, 0)
        self.to_move = np.zeros(self.obs.shape[:2], bool)
        self.round = Round.blank(self.obs, self.mask)
        self._extras: dict[str, Array] = {}

        recipe = dataclasses.replace(recipe, structure=self.structure)
        self._shares = shares(count, workers)
        self._pool = Processes(_ZooWorker, [bytes_of(_filled(self), own) for own in self._shares])
        # Games that were built here would draw from this generator, which a run seeds.
        seed = np.random.randint(2**31)
        with self._pool.closed_on_failure():
            self._pool.ask([("build", recipe, share, seed) for share in self._shares])

    def read_extras(self, names: Sequence[str]) -> None:
        self._pool.ask_all("read_extras", names)

    def reset(self, seed: int) -> None:
        self._pool.ask_all("reset", seed)

    def play(self, actions: Array, active: Array | None = None) -> Round:
        shares = self._shares
        orders = [("play", actions[own], None if active is None else active[own]) for own in shares]
        for share, extras in zip(shares, self._pool.ask(orders), strict=True):
            for name, values in extras.items():
                if name not in self._extras:
                    self._extras[name] = np.zeros((len(actions), *values.shape[1:]), np.float32)
                self._extras[name][share] = values
        return self.round._replace(extras=self._extras)

    def set_attr(self, name: str, value: Any) -> None:
        self._pool.set_attr(name, value)

    def get_attr(self, name: str) -> list[Any]:
        return self._pool.get_attr(name)

    def render(self) -> Any:
        return self._pool.ask([("render",)])[0]

    def render_ending(self) -> Any:
        return self._pool.ask([("render_ending",)])[0]

    def close(self) -> None:
        self._pool.close()


def _filled(matches: ZooMatches | WorkerMatches) -> list[Array]:
    """Every array that a round fills."""
    return [matches.obs, matches.mask, matches.to_move, *matches.round[:6]]


class _ZooWorker(Worker):
    group: ZooMatches

    def build(self, recipe: Recipe, share: slice, seed: int) -> None:
        self._first = share.start
        self._seed_globals(seed)
        self.group = ZooMatches(recipe, share.stop - share.start, share.start)
        self.buffers = bytes_of(_filled(self.group))

    def reset(self, seed: int) -> None:
        self._seed_globals(seed)
        self.group.reset(seed)

    def play(self, actions: Array, active: Array | None) -> dict[str, Array]:
        return dict(self.group.play(actions, active).extras)

    def _seed_globals(self, seed: int) -> None:
        seed_globals(derive_seed(seed, 1, self._first) % 2**31)
