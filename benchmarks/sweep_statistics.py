"""The simulations of docs/sweeps.md: `python -m benchmarks.sweep_statistics`."""

import itertools
from collections.abc import Callable

import numpy as np
import optuna

from rlcore.evaluation.intervals import mean_interval
from rlcore.interfaces import Array
from rlcore.sweeps.statistics import ALPHA, count_below_gap, keys_that_matter, p_values

SETTINGS, SEEDS, SWEEPS = (2, 3, 6), (2, 3, 4, 5, 8), 2000
TRIALS, SEARCHES = (8, 20, 40), 500


def share_with_a_lower(sweeps: Array) -> float:
    """Of sweeps [N, settings, seeds], the share in which some setting is called lower."""
    chances = ([p for p in p_values(list(sweep)) if p is not None] for sweep in sweeps)
    return float(np.mean([min(found) < ALPHA for found in chances]))


def keys_named(score: Callable[[float], float], trials: int, seed: int) -> list[str]:
    """In a search of three keys by TPE, where the score depends on `rate` or on none."""

    def objective(trial: optuna.Trial) -> float:
        trial.suggest_int("count", 1, 10)
        trial.suggest_categorical("label", ["a", "b"])
        return score(trial.suggest_float("rate", -1, 1))

    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, n_trials=trials)
    columns = {key: [trial.params[key] for trial in study.trials] for key in study.best_params}
    values = {key: np.array(columns[key], str if key == "label" else float) for key in columns}
    return keys_that_matter(values, np.array([trial.value for trial in study.trials]))


def searches(rng: np.random.Generator) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    kinds = {
        "normal noise": lambda rate: rng.normal(),
        "all-or-nothing noise": lambda rate: float(rng.integers(2)),
        "a peak of five deviations": lambda rate: rng.normal() - 5 * rate**2,
    }
    for (kind, score), trials in itertools.product(kinds.items(), TRIALS):
        found = [keys_named(score, trials, seed) for seed in range(SEARCHES)]
        rate = np.mean(["rate" in keys for keys in found])
        other = np.mean([bool(set(keys) - {"rate"}) for keys in found])
        some = np.mean([bool(keys) for keys in found])
        print(f"{kind}, {trials} trials: any key {some:.1%}, rate {rate:.1%}, another {other:.1%}")


def gaps(rng: np.random.Generator) -> None:
    for seeds in SEEDS[1:]:
        scores = np.sort(rng.normal(size=(SWEEPS, seeds)))
        share = np.mean([count_below_gap(setting) > 0 for setting in scores])
        print(f"{seeds} normal seeds: a gap is found in {share:.1%}")


def grids(rng: np.random.Generator) -> None:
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
    for simulate in (grids, gaps, searches):
        simulate(np.random.default_rng(0))
