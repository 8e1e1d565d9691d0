"""Gathers jobs over seeds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rlcore.evaluation.intervals import mean_interval
from rlcore.interfaces import Array
from rlcore.keys.spelling import describe
from rlcore.sweeps.folder import Outcome
from rlcore.sweeps.limits import NO_LIMITS, Limits, limits_by_metric
from rlcore.sweeps.metrics import history, metrics


class Estimate(NamedTuple):
    seeds: Array  # [S], one value for each finished seed
    mean: float
    interval: tuple[float, float] | None  # None if the seeds are one, or all alike


class Curve(NamedTuple):
    steps: Array  # [P]
    mean: Array  # [P]
    band: tuple[Array, Array] | None  # the lowest and the highest seed


@dataclass
class Group:
    """The jobs that differ only in their seed."""

    swept: dict[str, Any]
    outcomes: list[Outcome]
    limits: dict[str, Limits] = field(default_factory=dict)  # by metric

    @property
    def label(self) -> str:
        return describe(self.swept) or "all seeds"

    @property
    def finished(self) -> list[Outcome]:
        return only_finished(self.outcomes)

    @property
    def seed_count(self) -> str:
        done, planned = len(self.finished), len(self.outcomes)
        return str(done) if done == planned else f"{done} of {planned}"

    def metrics(self) -> list[str]:
        names = [name for outcome in self.finished for name in metrics(outcome)]
        return list(dict.fromkeys(names))

    def estimate(self, metric: str) -> Estimate | None:
        seeds = np.array([row[metric] for row in map(metrics, self.finished) if metric in row])
        if not len(seeds):
            return None
        interval = mean_interval(seeds) if np.ptp(seeds) else None
        if interval:
            low, high = self.limits.get(metric, NO_LIMITS)
            interval = max(interval[0], low), min(interval[1], high)
        return Estimate(seeds, float(seeds.mean()), interval)

    def curve(self, metric: str) -> Curve | None:
        """The periodic evaluations, over the steps that every finished seed reached."""
        histories = [history(outcome, metric) for outcome in self.finished]
        curves = [np.array(points, float).T for points in histories if points]
        if not curves:
            return None
        steps = min(curves, key=lambda curve: curve[0, -1])[0]
        values = np.array([np.interp(steps, *curve) for curve in curves])
        band = values.min(0), values.max(0)
        return Curve(steps, values.mean(0), band if len(values) > 1 else None)


def only_finished(outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.status == "finished"]


def group_over_seeds(outcomes: list[Outcome]) -> list[Group]:
    limits = limits_by_metric(only_finished(outcomes))
    groups: dict[str, Group] = {}
    for outcome in outcomes:
        swept = {key: value for key, value in outcome.job.swept.items() if key != "seed"}
        groups.setdefault(repr(swept), Group(swept, [], limits)).outcomes.append(outcome)
    return list(groups.values())


def keys_of(groups: list[Group]) -> list[str]:
    """Those that name the groups. A key of one algorithm may be absent from another's."""
    return list(dict.fromkeys(key for group in groups for key in group.swept))
