"""A `TorchGame` as a `Game`."""

from typing import Annotated, Any

from rlcore.errors import named
from rlcore.games import Player, PoolKeys, SeatedGame, TeamsKey, opponent_key
from rlcore.games.teams import checked_teams
from rlcore.interfaces import Array
from rlcore.spaces import Structure
from rlcore.spaces.sequences import DEFAULT_MAX_ITEMS
from rlcore.spaces.structure import DependsOnKey, MaxItems, UnitsKey

from .checks import load_rules, rules_class
from .host import Host, RulesId, short_name
from .matches import TorchMatches
from .rules import TorchGame
from .script import Script, has_script

SCRIPT = "script"


class PyTorchGame(Host, SeatedGame):
    """Takes the keys of `configs/env/pytorch_game.yaml`."""

    matches: TorchMatches
    scripts = (SCRIPT,)

    def __init__(
        self,
        num_envs: int,
        id: RulesId,
        kwargs: dict[str, Any],
        teams: TeamsKey,
        opponent: Annotated[str, opponent_key(SCRIPT)],
        opponent_greedy: bool,
        side: str,
        pool: PoolKeys,
        show_seat: bool,
        critic_state: bool,
        max_items: MaxItems = DEFAULT_MAX_ITEMS,
        units: UnitsKey = None,
        depends_on: DependsOnKey = None,
    ) -> None:
        name = short_name(id)
        with named(name):
            rules = load_rules(id, TorchGame, kwargs)
            asked = Structure(max_items, units, depends_on)
            matches = TorchMatches(rules, num_envs, asked, show_seat, critic_state)
        self.describe_as(rules)
        teams = checked_teams(rules.teams, name) if teams == "auto" else teams
        super().__init__(name, matches, teams, opponent, opponent_greedy, side, pool)

    @classmethod
    def identity(cls, keys: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        return keys["id"], keys["kwargs"]

    @classmethod
    def evaluation_variants(cls, keys: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Self-play is scored against the game's script, if it has one."""
        variants = super().evaluation_variants(keys)
        if keys["opponent"] == "self" and "random" in variants:
            with named(short_name(keys["id"])):
                if has_script(rules_class(keys["id"], TorchGame)):
                    return {SCRIPT: {"opponent": SCRIPT}} | variants
        return variants

    def script(self, name: str) -> Player:
        with named(self.name):
            return Script(self.matches)

    def arrays(self) -> dict[str, Array]:
        return self.matches.arrays() | self.seating_arrays()
