"""The keys of the finite-MDP envs. docs/mdps.md says what each one does."""

from dataclasses import dataclass
from typing import Any, Literal

from rlcore.settings.types import Count, Fraction, Real


@dataclass(kw_only=True)
class LastHitEnvSettings:
    hit_reward: Real
    retreat_reward: Real
    death_reward: Real
    danger_chance: Fraction
    death_chance: Fraction
    max_steps: Count


@dataclass(kw_only=True)
class MazeEnvSettings:
    layout: str | list[str]
    file: str | None
    slip: Fraction
    step_reward: Real
    goal_reward: Real
    trap_reward: Real
    max_steps: Count | None


@dataclass(kw_only=True)
class ToyTextEnvSettings:
    id: Literal["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"]
    kwargs: dict[str, Any]
    max_steps: Count


@dataclass(kw_only=True)
class MDPFileEnvSettings:
    file: str | None
    text: str | None
    max_steps: Count

    def __post_init__(self) -> None:
        if not (self.file or self.text):
            raise ValueError("name the MDP's YAML file with env.file=PATH")
