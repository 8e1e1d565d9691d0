"""How sure a difference between settings is. The unit is always the seed, never the episode."""

import math

import numpy as np

from rlcore.interfaces import Array

ALPHA = 0.05
SHUFFLES = 1999
MARGIN = 1.25  # keeps false verdicts clear of ALPHA, though only some deals are tried
KEY_ALPHA = 0.025  # lower, since the sampler makes each trial depend on the earlier ones
GAP_ALPHA = 0.01  # lower, since each of a sweep's settings is looked at


def p_values(settings: list[Array]) -> list[float | None]:
    """For each setting's scores [S], how easily luck puts it so far below the highest mean.

    None for the highest, and where the seeds are too few to tell. It is the larger of two:

    - Welch's test, corrected for every pair (Bonferroni), as the highest is picked afterwards.
      It takes scores to be normal, so it is fooled when a few all-or-nothing seeds agree by luck.
    - A permutation test, which takes nothing for granted. It steps up from the lowest setting,
      and asks each time whether that one and all those above it could be equal.
    """
    best, *others = sorted(range(len(settings)), key=lambda index: -settings[index].mean())
    found: list[float | None] = [None] * len(settings)
    others = [i for i in others if min(len(settings[i]), len(settings[best])) > 1]
    luck = 0.0
    while others:
        if luck < 0.5:  # beyond which more shuffling would tell nobody anything
            luck = max(luck, _chance_if_equal([settings[i] for i in (best, *others)]))
        lowest = others.pop()
        welch = _welch(settings[best], settings[lowest]) * math.comb(len(settings), 2)
        found[lowest] = min(1.0, max(welch, luck))
    return found


def count_below_gap(scores: Array) -> int:
    """How many of the sorted scores [S] lie below a gap too wide for one normal spread, or 0.

    It is Student's test across the widest gap, corrected for the ways to pick that many seeds.
    """
    if len(scores) < 3 or not np.ptp(scores):
        return 0
    count = int(np.diff(scores).argmax()) + 1
    low, high = scores[:count], scores[count:]
    if np.ptp(low) == np.ptp(high) == 0:
        return count
    from scipy import stats

    summaries = [(lot.mean(), lot.std(ddof=int(len(lot) > 1)), len(lot)) for lot in (low, high)]
    chance = stats.ttest_ind_from_stats(*summaries[0], *summaries[1]).pvalue
    return count if chance < GAP_ALPHA / math.comb(len(scores), count) else 0


def keys_that_matter(values: dict[str, Array], scores: Array) -> list[str]:
    """Of keys with a number or a label for each trial [N], those that the scores [N] follow.

    The scores' ranks are fitted by a curve in a key's ranks, or by a mean for each label, and a
    permutation test judges the fit. Keys are named one at a time, each on what the earlier ones
    leave unexplained. Otherwise a key would get credit for where the sampler happened to settle.
    """
    from scipy import linalg, stats

    ranks = stats.rankdata(scores)
    terms = {key: _terms(column) for key, column in values.items()}
    known = np.ones((len(scores), 1))
    named: list[str] = []
    while terms:
        basis = linalg.orth(known)
        left = _unexplained(ranks, basis)
        if np.allclose(left, 0):
            break
        chances = {key: _chance_of_fit(left, _unexplained(terms[key], basis)) for key in terms}
        key = min(chances, key=chances.__getitem__)
        if chances[key][0] * len(values) >= KEY_ALPHA:
            break
        named.append(key)
        known = np.hstack([known, terms.pop(key)])
    return named


def _terms(column: Array) -> Array:
    """[N, K], which span the shapes that a key's effect may have."""
    from scipy import stats

    if column.dtype != float:
        return (column[:, None] == np.unique(column)).astype(float)
    places = stats.rankdata(column) / len(column) - 0.5
    return np.stack([places, places**2], axis=1)


def _unexplained(values: Array, basis: Array) -> Array:
    return values - basis @ (basis.T @ values)


def _chance_of_fit(left: Array, terms: Array) -> tuple[float, float]:
    """That shuffled scores are fitted as well. The second number settles ties: lower is better."""
    from scipy import linalg

    directions, sizes, _ = linalg.svd(terms, full_matrices=False)
    directions = directions[:, sizes > 1e-8]
    fits = ((_with_deals(left) @ directions) ** 2).sum(1)
    return _share_as_high(fits), -float(fits[0] - fits.mean())


def _with_deals(scores: Array) -> Array:
    """[1 + SHUFFLES, N]: the scores as they are, and then dealt out again at random."""
    deals = np.random.default_rng(0).permuted(np.tile(scores, (SHUFFLES, 1)), axis=1)
    return np.vstack([scores, deals])


def _share_as_high(statistics: Array) -> float:
    return float(np.mean(statistics >= statistics[0] * (1 - 1e-9)))


def _welch(first: Array, second: Array) -> float:
    if np.ptp(first) == np.ptp(second) == 0:  # for which the test is not defined
        return float(first[0] == second[0])
    from scipy import stats  # which is slow to import, and needless for a single seed

    summaries = [(seeds.mean(), seeds.std(ddof=1), len(seeds)) for seeds in (first, second)]
    return float(stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False).pvalue)


def _chance_if_equal(settings: list[Array]) -> float:
    """That the means spread as widely when the scores are dealt out again at random."""
    sizes = np.array([len(seeds) for seeds in settings])
    if len(sizes) == 2 and sizes.max() <= 3:
        # There are too few deals, so this is the chance that coins part two settings cleanly.
        return float(2 * np.prod((sizes / sizes.sum()) ** sizes))
    scores = np.concatenate(settings)
    scores = scores - scores.mean()
    sums = np.add.reduceat(_with_deals(scores), np.cumsum(sizes) - sizes, axis=1)
    return MARGIN * _share_as_high((sums**2 / sizes).sum(1))
