"""The types of the lane game's keys. docs/lane.md says what each one does."""

from typing import Annotated

from typing_extensions import TypedDict

from rlcore.games import opponent_key
from rlcore.keys.types import Real

from .scripts import STYLES


class Reward(TypedDict):
    kill: Real
    death: Real
    tower: Real
    last_hit: Real
    hp: Real
    tower_range: Real
    win: Real
    structure_damage: Real
    hero_damage: Real
    hanging_back: Real


Opponent = Annotated[str, opponent_key(*STYLES)]
