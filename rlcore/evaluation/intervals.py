"""95% confidence intervals."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit


def mean_interval(values: ArrayLike) -> tuple[float, float] | None:
    """Student's t interval for the mean. One value gives none."""
    samples = np.asarray(values, np.float64)
    if len(samples) < 2:
        return None
    half = stdtrit(len(samples) - 1, 0.975) * samples.std(ddof=1) / math.sqrt(len(samples))
    return float(samples.mean() - half), float(samples.mean() + half)


def spread_of_interval(interval: tuple[float, float] | None, count: int) -> float:
    """The standard deviation of the values to which `mean_interval` gave that, or 0 for none."""
    if not interval:
        return 0.0
    low, high = interval
    return float((high - low) / 2 * count**0.5 / stdtrit(count - 1, 0.975))


def proportion_interval(successes: float, count: int) -> tuple[float, float]:
    """Wilson's interval, which keeps some width when every trial went the same way."""
    z = ndtri(0.975)
    centre = (successes + z**2 / 2) / (count + z**2)
    half = z / (count + z**2) * math.sqrt(successes * (count - successes) / count + z**2 / 4)
    low = float(centre - half) if successes > 0 else 0.0
    return low, float(centre + half) if successes < count else 1.0


def is_far_below(values: np.ndarray, others: np.ndarray) -> bool:
    """Whether their means differ beyond chance, and by over half the spread of single values."""
    gap = others.mean() - values.mean()
    error = math.sqrt(values.var() / len(values) + others.var() / len(others))
    spread = math.sqrt((values.var() + others.var()) / 2)
    return bool(min(len(values), len(others)) >= 10 and gap > max(4 * error, spread / 2))
