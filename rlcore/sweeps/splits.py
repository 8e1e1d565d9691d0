"""Finds the seeds that a setting's mean hides, and says what became of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from rlcore.sweeps.decimals import NumberFormat
from rlcore.sweeps.findings import UNTRAINED, headlines
from rlcore.sweeps.folder import Outcome
from rlcore.sweeps.groups import Group
from rlcore.sweeps.metrics import RETURN, episode_interval, history, metrics
from rlcore.sweeps.statistics import count_below_gap
from rlcore.sweeps.wording import in_words, listed, plural

LEAST_GAP = 0.2  # as a share of the scores' size, or of 100% for a rate
NEAR = 0.05  # as a share of the gap
_EVALUATIONS_TO_SHOW_A_SHAPE = 3


class Seed(NamedTuple):
    name: str
    score: float
    interval: tuple[float, float]  # over its episodes
    curve: list[float]
    is_untrained: bool  # as the run itself found


@dataclass
class Split:
    """A setting's seeds in two lots, each from the lowest score up."""

    low: list[Seed]
    high: list[Seed]
    fate: str  # of the low ones

    def sentence(self, number: NumberFormat) -> str:
        count, total = len(self.low), len(self.low) + len(self.high)
        share = f"{in_words(count).capitalize()} {plural(count, 'seed')} of {in_words(total)}"
        names = sorted((seed.name for seed in self.low), key=lambda name: (len(name), name))
        others = "the other" if len(self.high) == 1 else f"the other {in_words(len(self.high))}"
        low, high = (number.span(lot[0].score, lot[-1].score) for lot in (self.low, self.high))
        ended = f"{plural(count, 'seed')} {listed(names)} ended at {low}, and {others} at {high}"
        return f"{share} {self.fate}: {ended}."


def split_of(group: Group, metric: str) -> Split | None:
    """None if the mean speaks for all the seeds."""
    scored = [outcome for outcome in group.finished if metric in metrics(outcome)]
    seeds = sorted((_seed(outcome, metric) for outcome in scored), key=lambda seed: seed.score)
    if len(seeds) < 2:
        return None
    best = seeds[-1]

    def is_stuck(seed: Seed) -> bool:
        return _is_far_below(seed, best, metric) and _never_learned(seed, seeds)

    if count := len(list(takewhile(is_stuck, seeds))):
        return Split(seeds[:count], seeds[count:], "never learned")
    count = count_below_gap(np.array([seed.score for seed in seeds]))
    if not count or not _is_far_below(seeds[count - 1], seeds[count], metric):
        return None
    return Split(seeds[:count], seeds[count:], _fate(seeds[:count], seeds[count]))


def _seed(outcome: Outcome, metric: str) -> Seed:
    return Seed(
        name=str(outcome.job.swept.get("seed", outcome.job.config.get("seed"))),
        score=metrics(outcome)[metric],
        interval=episode_interval(outcome, metric),
        curve=[value for _, value in history(outcome, metric)],
        is_untrained=UNTRAINED in headlines(outcome),
    )


def _is_far_below(seed: Seed, other: Seed, metric: str) -> bool:
    """By enough to matter, and by more than the luck of their episodes."""
    size = max(abs(seed.score), abs(other.score)) if metric == RETURN else 1
    return other.score - seed.score > LEAST_GAP * size and seed.interval[1] < other.interval[0]


def _never_learned(seed: Seed, seeds: Sequence[Seed]) -> bool:
    """A flat curve alone does not show it, since much is learned before the first evaluation."""
    best = seeds[-1]
    if best.is_untrained:  # so none learned, which the findings say
        return False
    if seed.is_untrained:
        return not _fell_back(seed, best)
    if not _is_flat(seed, best):
        return False
    halfway = (seed.score + best.score) / 2
    starts = [other.curve[0] for other in seeds if other.curve and other.score > halfway]
    lowest_start = min(starts, default=best.score)  # of the seeds that did learn
    return abs(lowest_start - seed.score) <= NEAR * (best.score - seed.score)


def _is_flat(seed: Seed, above: Seed) -> bool:
    if len(seed.curve) < _EVALUATIONS_TO_SHOW_A_SHAPE:
        return False
    return max(seed.curve) - min(seed.curve) <= NEAR * (above.score - seed.score)


def _fell_back(seed: Seed, above: Seed) -> bool:
    """Whether it was once at least halfway to the other's score."""
    return max(seed.curve, default=seed.score) >= (seed.score + above.score) / 2


def _fate(low: list[Seed], above: Seed) -> str:
    if all(_fell_back(seed, above) for seed in low):
        return "learned and then fell back"
    if all(_is_flat(seed, above) for seed in low):
        return "never improved after the first evaluation"
    return "did far worse than the rest"
