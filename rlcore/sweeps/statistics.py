"""How sure a difference between settings is. The unit is always the seed, never the episode."""

import math

import numpy as np
from scipy import special

from rlcore.interfaces import Array

ALPHA = 0.05
RESAMPLES = 4000


def bootstrap_interval(samples: Array) -> tuple[Array, Array]:
    """The 95% interval of the mean over seeds [S, ...], for two seeds or more.

    Plain percentiles are too narrow for few seeds, so they are widened as Student's t would be
    (the expanded percentile interval).
    """
    count = len(samples)
    tail = special.ndtr(math.sqrt(count / (count - 1)) * special.stdtrit(count - 1, ALPHA / 2))
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    low, high = np.quantile(weights @ samples / count, [tail, 1 - tail], axis=0)
    return low, high


def p_value(best: Array, other: Array, settings: int) -> float | None:
    """Welch's test of two means over seeds, or None if the seeds are too few to tell.

    The best of several `settings` is picked after the fact, so the result is corrected for every
    pair that might have been picked (Bonferroni).
    """
    if min(len(best), len(other)) < 2:
        return None
    gap = abs(best.mean() - other.mean())
    if np.ptp(best) == np.ptp(other) == 0:
        if best[0] == other[0]:
            return 1.0
        # With all-or-nothing scores, two seeds agree by luck half of the time.
        return 0.0 if min(len(best), len(other)) > 2 else None
    errors = np.array([seeds.var(ddof=1) / len(seeds) for seeds in (best, other)])
    freedom = errors.sum() ** 2 / (errors**2 / [len(best) - 1, len(other) - 1]).sum()
    single = 2 * special.stdtr(freedom, -gap / math.sqrt(errors.sum()))
    return min(1.0, float(single) * math.comb(settings, 2))
