"""The keys of the tabular algorithms. docs/mdps.md says what each one does."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from rlcore.settings.algorithms import Schedule
from rlcore.settings.types import Count, Fraction, Positive, Real


@dataclass(kw_only=True)
class ValueIterationSettings:
    pass


@dataclass(kw_only=True)
class PolicyIterationSettings:
    pass


@dataclass(kw_only=True)
class TableLearnerSettings:
    rollout_steps: Count
    lr: Annotated[Positive, Field(le=1)]
    lr_schedule: Schedule
    lr_half_life: Positive | None
    initial_q: Real
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction


@dataclass(kw_only=True)
class QLearningSettings(TableLearnerSettings):
    pass


@dataclass(kw_only=True)
class SarsaSettings(TableLearnerSettings):
    pass
