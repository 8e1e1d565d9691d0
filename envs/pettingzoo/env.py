"""Any PettingZoo game as a `Game`."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from rlcore.errors import RlcoreError, named
from rlcore.games import PoolKeys, SeatedGame, TeamsKey, opponent_key
from rlcore.games.teams import checked_teams
from rlcore.interfaces import Array
from rlcore.keys.types import Natural
from rlcore.spaces import Structure
from rlcore.spaces.sequences import DEFAULT_MAX_ITEMS
from rlcore.spaces.structure import DependsOnKey, MaxItems, UnitsKey

from .matches import Recipe, ZooMatches
from .workers import WorkerMatches

_INDEPENDENT = ("pettingzoo.", "classic/", "mpe2.")  # their copies depend on their seeds alone


def _module_name(game_id: object) -> object:
    if not game_id:
        raise ValueError("a game's module, such as pettingzoo.classic.tictactoe_v3 or my_game")
    return game_id.removesuffix(".py") if isinstance(game_id, str) else game_id


class PettingZooGame(SeatedGame):
    """Takes the keys of `configs/env/pettingzoo.yaml`."""

    matches: ZooMatches | WorkerMatches
    has_finite_observations = True
    restores_episodes = False  # only pickle could save a game that we know nothing of

    def __init__(
        self,
        num_envs: int,
        id: Annotated[str, BeforeValidator(_module_name)],
        kwargs: dict[str, Any],
        teams: TeamsKey,
        opponent: Annotated[str, opponent_key()],
        opponent_greedy: bool,
        side: str,
        pool: PoolKeys,
        show_seat: bool,
        critic_state: bool,
        workers: Natural,
        render_mode: str | None,
        extras: Sequence[str] = (),
        max_items: MaxItems = DEFAULT_MAX_ITEMS,
        units: UnitsKey = None,
        depends_on: DependsOnKey = None,
    ) -> None:
        kwargs = kwargs | ({"render_mode": render_mode} if render_mode else {})
        self._asked = Structure(max_items, units, depends_on)
        recipe = Recipe(id, kwargs, show_seat, critic_state, self._asked)
        with named(id):
            if workers and num_envs > 1:
                self.matches = WorkerMatches(recipe, num_envs, workers)
            else:
                self.matches = ZooMatches(recipe, num_envs)
        self._extras = extras
        self.frames_per_second = self.matches.metadata.get("render_fps") or 2
        try:
            if teams == "auto":
                teams = checked_teams(self.matches.metadata.get("teams", teams), id)
            super().__init__(id, self.matches, teams, opponent, opponent_greedy, side, pool)
        except BaseException:
            self.close()
            raise

    @classmethod
    def identity(cls, keys: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return keys["id"], keys["kwargs"]

    @classmethod
    def evaluation_copies(cls, keys: dict[str, Any]) -> int:
        """A user's game may hold a port, or step through its deals in order, so it gets one."""
        return 50 if keys["id"].startswith(_INDEPENDENT) else 1

    @classmethod
    def evaluation_variants(cls, keys: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Starting workers would take longer than most evaluations do."""
        variants = super().evaluation_variants(keys)
        return {label: changes | {"workers": 0} for label, changes in variants.items()}

    def training_variants(self) -> dict[str, dict[str, Any]]:
        variants = super().training_variants()
        return {label: changes | {"workers": 0} for label, changes in variants.items()}

    def found_keys(self) -> dict[str, Any]:
        return super().found_keys() | self.matches.structure.keys_found_for(self._asked)

    def start_training(self) -> None:
        super().start_training()
        self.matches.read_extras(self._extras)

    def set_attr(self, name: str, value: Any) -> None:
        with named(self.name):
            self.matches.set_attr(name, value)

    def get_attr(self, name: str) -> list[Any]:
        with named(self.name):
            return self.matches.get_attr(name)

    def render(self) -> Array:
        return self._as_frame(self.matches.render())

    def render_ending(self) -> Array | None:
        picture = self.matches.render_ending()
        return None if picture is None else self._as_frame(picture)

    def close(self) -> None:
        self.matches.close()

    def _as_frame(self, picture: Any) -> Array:
        if np.ndim(picture) != 3:
            raise RlcoreError(f"{self.name} does not draw pictures with render_mode='rgb_array'.")
        return np.array(picture[..., :3], np.uint8)
