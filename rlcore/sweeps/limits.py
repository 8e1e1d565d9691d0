"""The values that a metric can take, to which its intervals are cut.

An env declares none, so they are read from all the evaluations of all the jobs.
"""

import math

from rlcore.sweeps.folder import Outcome, is_number
from rlcore.sweeps.metrics import LENGTH, RETURN, episode_interval, history, metrics

Limits = tuple[float, float]
NO_LIMITS = (-math.inf, math.inf)
_EVALUATIONS_TO_SHOW_THE_START = 3


def limits_by_metric(finished: list[Outcome]) -> dict[str, Limits]:
    finals: dict[str, list[float]] = {}
    for outcome in finished:
        for metric, value in metrics(outcome).items():
            finals.setdefault(metric, []).append(value)
    return {metric: _limits(metric, values, finished) for metric, values in finals.items()}


def _limits(metric: str, finals: list[float], finished: list[Outcome]) -> Limits:
    curves = [[value for _, value in history(outcome, metric)] for outcome in finished]
    seen = [*finals, *(value for curve in curves for value in curve)]
    lowest, highest = float(min(seen)), float(max(seen))
    low, high = NO_LIMITS

    # Returns often cross 0 as an agent learns, so its early evaluations must be known too.
    shows_start = max(map(len, curves)) >= _EVALUATIONS_TO_SHOW_THE_START
    if lowest >= 0 and (metric != RETURN or shows_start):
        low = 0.0
    if metric.endswith("_rate") and lowest >= 0 and highest <= 1:
        return 0.0, 1.0

    if metric == LENGTH:
        caps = [outcome.job.config.get("env", {}).get("max_episode_steps") for outcome in finished]
        if all(map(is_number, caps)) and max(caps) >= highest:
            return low, float(max(caps))

    intervals = [episode_interval(o, metric) for o in finished if metric in metrics(o)]
    low = lowest if _is_wall(lowest, finals, intervals) else low
    high = highest if _is_wall(highest, finals, intervals) else high
    return low, high


def _is_wall(extreme: float, finals: list[float], intervals: list[Limits]) -> bool:
    """Whether two runs end at this whole number, or all of one's episodes do while others vary."""
    others_vary = any(low < high for low, high in intervals)
    is_always_reached = others_vary and (extreme, extreme) in intervals
    return extreme.is_integer() and (finals.count(extreme) > 1 or is_always_reached)
