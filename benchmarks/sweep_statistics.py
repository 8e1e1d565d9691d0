"""The simulations of docs/sweeps.md: `python -m benchmarks.sweep_statistics`."""

import itertools

import numpy as np

from rlcore.evaluation.intervals import mean_interval
from rlcore.interfaces import Array
from rlcore.sweeps.statistics import ALPHA, p_values

SETTINGS, SEEDS, SWEEPS = (2, 3, 6), (2, 3, 4, 5, 8), 2000


def share_with_a_lower(sweeps: Array) -> float:
    """Of sweeps [N, settings, seeds], the share in which some setting is called lower."""
    chances = ([p for p in p_values(list(sweep)) if p is not None] for sweep in sweeps)
    return float(np.mean([min(found) < ALPHA for found in chances]))


def main() -> None:
    rng = np.random.default_rng(0)
    for seeds in SEEDS:
        low, high = np.transpose([mean_interval(one) for one in rng.normal(size=(seeds, 20_000)).T])
        print(f"{seeds} seeds: the interval covers {np.mean((low < 0) & (high > 0)):.1%}")
    kinds = {
        "normal": lambda size: rng.normal(size=size),
        "all or nothing": lambda size: rng.integers(2, size=size),
        "all or nothing, with noise": lambda size: rng.normal(rng.integers(2, size=size), 0.01),
    }
    for kind, draw in kinds.items():
        sizes = itertools.product(SETTINGS, SEEDS)
        worst = max((share_with_a_lower(draw((SWEEPS, *size))), size) for size in sizes)
        print(f"{kind}: equal settings differ in at most {worst[0]:.1%}, at {worst[1]}")
    apart = rng.normal(size=(SWEEPS, 3, 3)) + np.c_[[0, 5, 10]]
    print(f"means 5 deviations apart, 3 seeds: found in {share_with_a_lower(apart):.1%}")


if __name__ == "__main__":
    main()
