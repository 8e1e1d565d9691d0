"""A `TorchGame` as a `Game`."""

from typing import Annotated, Any

from rlcore.errors import named
from rlcore.games import PoolKeys, SeatedGame, TeamsKey, opponent_key
from rlcore.games.teams import checked_teams
from rlcore.interfaces import Array

from .checks import load_rules
from .host import Host, RulesId, short_name
from .matches import TorchMatches
from .rules import TorchGame


class PyTorchGame(Host, SeatedGame):
    """Takes the keys of `configs/env/pytorch_game.yaml`."""

    matches: TorchMatches

    def __init__(
        self,
        num_envs: int,
        id: RulesId,
        kwargs: dict[str, Any],
        teams: TeamsKey,
        opponent: Annotated[str, opponent_key()],
        opponent_greedy: bool,
        side: str,
        pool: PoolKeys,
        show_seat: bool,
        critic_state: bool,
    ) -> None:
        name = short_name(id)
        with named(name):
            rules = load_rules(id, TorchGame, kwargs)
            matches = TorchMatches(rules, num_envs, show_seat, critic_state)
        self.frames_per_second = rules.frames_per_second
        teams = checked_teams(rules.teams, name) if teams == "auto" else teams
        super().__init__(name, matches, teams, opponent, opponent_greedy, side, pool)

    @classmethod
    def identity(cls, keys: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return keys["id"], keys["kwargs"]

    def arrays(self) -> dict[str, Array]:
        return self.matches.arrays() | self.seating_arrays()
