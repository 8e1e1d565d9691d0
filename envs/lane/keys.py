"""The types of the lane game's keys. docs/lane.md says what each one does."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator
from typing_extensions import TypedDict

from rlcore.games import opponent_key
from rlcore.keys.types import Real

from .scripts import STYLES
from .state import REWARD_TERMS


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


def _is_reward_term(name: str) -> str:
    if name not in REWARD_TERMS:
        raise ValueError(f"one of the reward terms {', '.join(REWARD_TERMS)}")
    return name


OpponentKey = Annotated[str, opponent_key(*STYLES)]
RewardTerms = Sequence[Annotated[str, AfterValidator(_is_reward_term)]]
