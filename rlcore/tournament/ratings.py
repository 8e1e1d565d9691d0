"""Bradley-Terry ratings on the Elo scale, for K players. A draw is half a win for each side.

player i's expected share of the points against j = 1 / (1 + 10 ** ((rating[j] - rating[i]) / 400))
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from rlcore.interfaces import Array

ELO_PER_LOG_ODDS = 400 / math.log(10)
RESAMPLES = 2000


class Ratings(NamedTuple):
    rating: Array  # [K]
    interval: Array  # [K, 2], at 95%, of the difference from the anchor
    # [K] bool. False for a player on the other side of a clean sweep from the anchor: the results
    # then fit any gap that is large enough, and only the near end of the interval is measured.
    bounded: Array
    anchor: int  # the player whose rating is 0


def rate(wins: Array, draws: Array, anchor: int, seed: int = 0) -> Ratings:
    """`wins[i, j]` counts i's wins over j, and `draws` [K, K] is symmetric.

    Each player gets one imaginary draw, shared among its opponents, which keeps a clean sweep
    finite. Intervals come from a Bayesian bootstrap, which unlike the plain one does not shrink to
    a point after a sweep. For two players without draws they are Jeffreys intervals.
    """
    count = len(wins)
    padded_wins = wins + (1 - np.eye(count)) * 0.5 / (count - 1)
    rng, shape = np.random.default_rng(seed), (RESAMPLES, count, count)
    some_draws = rng.gamma(np.triu(draws), size=shape)
    resampled = rng.gamma(padded_wins, size=shape) + (some_draws + some_draws.mT) / 2
    interval = np.quantile(fit(resampled, anchor), (0.025, 0.975), axis=0).T
    groups = connected_components(wins + draws, connection="strong")[1]
    return Ratings(fit(padded_wins + draws / 2, anchor), interval, groups == groups[anchor], anchor)


def fit(points: Array, anchor: int) -> Array:
    """The likeliest ratings [..., K], where i took `points[..., i, j]` from j. Newton's method."""
    games, identity = points + points.mT, np.eye(points.shape[-1])
    strength = np.zeros(points.shape[:-1])
    free = np.arange(points.shape[-1]) != anchor
    for _ in range(200):
        share = expit(strength[..., :, None] - strength[..., None, :])
        gradient = (points * share.mT - points.mT * share).sum(-1)
        weights = games * share * share.mT
        curvature = (identity * weights.sum(-1, keepdims=True) - weights)[..., free, :][..., free]
        step = np.linalg.solve(curvature, gradient[..., free, None])[..., 0]
        size = np.abs(step).max(-1, keepdims=True)
        strength[..., free] += step / np.maximum(size, 1)  # a long step can overshoot
        if size.max() < 1e-5:
            break
    return ELO_PER_LOG_ODDS * strength
