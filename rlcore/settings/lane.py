"""The keys of the lane game. docs/lane.md says what each one does."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rlcore.settings.types import Count, Real

NAMED_OPPONENTS = ("easy", "normal", "hard", "self")


@dataclass(kw_only=True)
class LaneReward:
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


@dataclass(kw_only=True)
class LanePool:
    size: Count
    snapshot_steps: Count
    tables: Count


@dataclass(kw_only=True)
class LaneEnvSettings:
    opponent: str
    opponent_greedy: bool
    side: Literal["blue", "red", "random"]
    reward: LaneReward
    pool: LanePool

    def __post_init__(self) -> None:
        if self.opponent in NAMED_OPPONENTS:
            return
        if not self.opponent or not Path(self.opponent).expanduser().exists():
            raise ValueError(
                f"opponent '{self.opponent}' is not {', '.join(NAMED_OPPONENTS)}, "
                "or a run folder that exists"
            )
