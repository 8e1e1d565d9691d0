"""Gymnasium's tabular tasks, stepped in compiled code from their own tables."""

import json
from functools import lru_cache
from typing import Any, Literal

import gymnasium

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Record
from rlcore.keys.types import Count
from rlcore.tabular.gymnasium_table import read_table
from rlcore.tabular.mdp import FiniteMDP

from .env import FiniteEnv
from .picture import draw_taxi


class ToyTextEnv(FiniteEnv):
    """`kwargs` go to `gymnasium.make(id)`."""

    def __init__(
        self,
        num_envs: int,
        id: Literal["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"],
        kwargs: dict[str, Any],
        max_steps: Count,
    ) -> None:
        mdp, self._original = _load(id, json.dumps(kwargs))
        super().__init__(num_envs, id, mdp, max_steps)

    def picture(self, state: Record) -> Array:
        if self.mdp.grid:
            return super().picture(state)
        taxi = self._original
        streets = [b"".join(row).decode() for row in taxi.desc]
        return draw_taxi(streets, taxi.locs, *taxi.decode(int(state["state"])))


@lru_cache(maxsize=1)  # training and evaluation share one table
def _load(id: str, kwargs: str) -> tuple[FiniteMDP, Any]:
    """The table, and the env that it came from. `kwargs` is JSON."""
    try:
        with gymnasium.make(id, disable_env_checker=True, **json.loads(kwargs)) as env:
            mdp = read_table(env)
    except (gymnasium.error.Error, KeyError, TypeError, ValueError, RlcoreError) as error:
        raise RlcoreError(f"Cannot build {id} with env.kwargs={kwargs}: {error}") from error
    return mdp, env.unwrapped
