"""The types of the lane game's keys. docs/lane.md says what each one does."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator
from typing_extensions import TypedDict

from rlcore.keys.types import Count, Real

NAMED_OPPONENTS = ("easy", "normal", "hard", "self")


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


class PoolKeys(TypedDict):
    size: Count
    snapshot_steps: Count
    tables: Count


def _exists(opponent: Any) -> Any:
    if opponent not in NAMED_OPPONENTS and not (opponent and Path(opponent).expanduser().exists()):
        raise ValueError(f"{', '.join(NAMED_OPPONENTS)}, or a run folder that exists")
    return opponent


Opponent = Annotated[str, AfterValidator(_exists)]
