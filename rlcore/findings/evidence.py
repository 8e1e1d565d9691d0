"""What a run has measured, as the plain values that the rules read."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Sample(NamedTuple):
    """The undiscounted returns of some episodes."""

    mean: float
    episodes: int


class Finding(NamedTuple):
    """Reports group runs by `headline`, so it holds no number and no colon."""

    headline: str
    evidence: str
    cure: str

    def __str__(self) -> str:
        return f"{self.headline}: {self.evidence}. {self.cure}."


@dataclass(frozen=True)
class Rewards:
    """Of the training steps that were watched."""

    steps: int = 0
    least: float = 0.0
    most: float = 0.0
    terminations: int = 0
    largest_return: float = 0.0  # of the discounted sums of their sizes


@dataclass(frozen=True)
class Evidence:
    steps: int
    total_steps: int
    gamma: float
    rewards: Rewards = Rewards()
    # The points (step, value) of some charts, by tag.
    charts: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    constant_parts: tuple[str, ...] = ()  # the names of those that have never changed
    is_observation_constant: bool = False
    idle_modules: tuple[str, ...] = ()  # the names of those that have had no gradient
    untrained_norm: float = math.nan  # of the weights
    discrete_heads: int = 0
    continuous_values: int = 0
    samples_its_policy: bool = False  # in training, rather than explore at a falling rate
    untrained: Sample | None = None  # the first training episodes, if scores compare with them
    curve: tuple[tuple[int, float], ...] = ()  # each evaluation's step and mean return
    periodic_episodes: int = 10
    # The critic against the returns of the last evaluation: its error, and its explained variance.
    realised_error: float = 0.0
    realised_explained: float = 1.0
    final: Sample | None = None  # the final evaluation, once there is one
    spread: float = 0.0  # the standard deviation of its returns

    @property
    def progress(self) -> float:
        return min(self.steps / self.total_steps, 1.0)

    @property
    def horizon(self) -> float:
        return 1 / (1 - self.gamma) if self.gamma < 1 else math.inf

    def values(self, tag: str, start: float = 0.0, stop: float = 1.0) -> list[float]:
        """A chart's finite values, between two shares of the steps so far."""
        first, last = start * self.steps, stop * self.steps
        points = self.charts.get(tag, ())
        return [value for step, value in points if first < step <= last and math.isfinite(value)]

    def median(self, tag: str, start: float = 0.0, stop: float = 1.0) -> float:
        """NaN if there are no such values, so that every comparison with it is false."""
        values = self.values(tag, start, stop)
        return statistics.median(values) if values else math.nan


def listed(names: Sequence[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b, c, d and 3 more"."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else list(names)
    *others, last = shown
    return f"{', '.join(others)} and {last}" if others else last
