"""Reads a job's scores from its summary. All come from evaluation, and are undiscounted."""

from typing import Any

from rlcore.sweeps.folder import Outcome, is_number

RETURN = "return_mean"
LENGTH = "length_mean"
WIN_RATE = "win_rate"
_NOT_METRICS = ("episodes", "episodes_cut")
_TITLES = {RETURN: "return", LENGTH: "episode length"}


def title(metric: str) -> str:
    return _TITLES.get(metric, metric.replace("_", " "))


def metrics(outcome: Outcome) -> dict[str, float]:
    """A job's final evaluation: its return, episode length and the env's own statistics."""
    final = outcome.summary.get("eval") or {}
    return {k: float(v) for k, v in final.items() if k not in _NOT_METRICS and is_number(v)}


def history(outcome: Outcome, metric: str) -> list[tuple[float, float]]:
    """The steps and the value of each of a job's evaluations."""
    points = outcome.summary.get("curve") or []
    return [(point["steps"], point[metric]) for point in points if is_number(point.get(metric))]


def episode_interval(outcome: Outcome, metric: str) -> tuple[float, float]:
    """Of a job's final evaluation, over its episodes. Only the mean, where it has none."""
    final = outcome.summary["eval"]
    others: Any = final.get("ci95") if isinstance(final.get("ci95"), dict) else {}
    bounds = final.get("return_ci95") if metric == RETURN else others.get(metric)
    if isinstance(bounds, list) and len(bounds) == 2 and all(map(is_number, bounds)):
        return bounds[0], bounds[1]
    return final[metric], final[metric]
