"""How sure a difference between settings is. The unit is always the seed, never the episode."""

import math

import numpy as np

from rlcore.interfaces import Array

ALPHA = 0.05
SHUFFLES = 1999
MARGIN = 1.25  # keeps false verdicts clear of ALPHA, though only some deals are tried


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
    deals = np.random.default_rng(0).permuted(np.tile(scores, (SHUFFLES, 1)), axis=1)
    sums = np.add.reduceat(np.vstack([scores, deals]), np.cumsum(sizes) - sizes, axis=1)
    spreads = (sums**2 / sizes).sum(1)
    return MARGIN * float(np.mean(spreads >= spreads[0] * (1 - 1e-9)))
