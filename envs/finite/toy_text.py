"""Gymnasium's tabular tasks, stepped in compiled code from their own tables."""

from typing import Any

import gymnasium

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.tabular.gymnasium_table import read_table

from .env import FiniteEnv
from .picture import draw_taxi


class ToyTextEnv(FiniteEnv):
    """`kwargs` go to `gymnasium.make(id)`."""

    def __init__(self, num_envs: int, id: str, kwargs: dict[str, Any], max_steps: int) -> None:
        try:
            with gymnasium.make(id, disable_env_checker=True, **kwargs) as env:
                mdp = read_table(env)
        except (gymnasium.error.Error, KeyError, TypeError, ValueError, RlcoreError) as error:
            raise RlcoreError(f"Cannot build {id} with env.kwargs={kwargs}: {error}") from error
        self._original: Any = env.unwrapped
        super().__init__(num_envs, id, mdp, max_steps)

    def render(self) -> Array:
        if self.mdp.grid:
            return super().render()
        taxi = self._original
        streets = [b"".join(row).decode() for row in taxi.desc]
        return draw_taxi(streets, taxi.locs, *taxi.decode(int(self.states["state"][0])))
