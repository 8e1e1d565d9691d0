"""The values that a metric can take, to which its intervals are cut.

An env declares none, so they are read from all the evaluations of all the jobs.
"""

import math

from rlcore.sweeps.folder import Outcome
from rlcore.sweeps.metrics import RETURN, history, metrics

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

    # Means over episodes seldom agree on a whole number, unless no episode can pass it.
    if lowest.is_integer() and finals.count(lowest) > 1:
        low = lowest
    if highest.is_integer() and finals.count(highest) > 1:
        high = highest
    return low, high
