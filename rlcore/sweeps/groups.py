"""Gathers a sweep's jobs over seeds. Only undiscounted metrics from evaluation are read."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlcore.evaluation.intervals import mean_interval
from rlcore.interfaces import Array
from rlcore.keys.spelling import describe
from rlcore.sweeps.folder import Outcome

RETURN = "return_mean"
_NOT_METRICS = ("episodes", "episodes_cut")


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

    @property
    def label(self) -> str:
        return describe(self.swept) or "all seeds"

    @property
    def finished(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "finished"]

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
        return Estimate(seeds, float(seeds.mean()), _interval(metric, seeds))

    def curve(self, metric: str) -> Curve | None:
        """The periodic evaluations, over the steps that every finished seed reached."""
        curves = []
        for outcome in self.finished:
            points = outcome.summary.get("curve") or []
            if points := [(p["steps"], p[metric]) for p in points if _is_number(p.get(metric))]:
                curves.append(np.array(points, float).T)
        if not curves:
            return None
        steps = min(curves, key=lambda curve: curve[0, -1])[0]
        values = np.array([np.interp(steps, *curve) for curve in curves])
        band = values.min(0), values.max(0)
        return Curve(steps, values.mean(0), band if len(values) > 1 else None)


def metrics(outcome: Outcome) -> dict[str, float]:
    """A job's final evaluation: its return, episode length and the env's own statistics."""
    final = outcome.summary.get("eval") or {}
    return {k: float(v) for k, v in final.items() if k not in _NOT_METRICS and _is_number(v)}


def group_over_seeds(outcomes: list[Outcome]) -> list[Group]:
    groups: dict[str, Group] = {}
    for outcome in outcomes:
        swept = {key: value for key, value in outcome.job.swept.items() if key != "seed"}
        groups.setdefault(repr(swept), Group(swept, [])).outcomes.append(outcome)
    return list(groups.values())


def _interval(metric: str, seeds: Array) -> tuple[float, float] | None:
    interval = mean_interval(seeds) if np.ptp(seeds) else None
    is_share = metric.endswith("_rate") and seeds.min() >= 0 and seeds.max() <= 1
    return (max(interval[0], 0.0), min(interval[1], 1.0)) if interval and is_share else interval


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
