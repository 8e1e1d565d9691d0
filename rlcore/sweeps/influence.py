"""Says which of a search's keys mattered, or that its trials cannot tell."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rlcore.interfaces import Array
from rlcore.keys.spelling import shown
from rlcore.sweeps.decimals import NumberFormat
from rlcore.sweeps.folder import Outcome, is_number
from rlcore.sweeps.statistics import keys_that_matter
from rlcore.sweeps.wording import counted, listed

_BANDS = 3  # into which a range of numbers is cut, to say which end did well


def what_mattered(
    trials: list[Outcome], score: Callable[[Outcome], float], name: str, number: NumberFormat
) -> list[str]:
    """A sentence or two on each key that did, and then one on the rest."""
    ended = [trial for trial in trials if trial.status in ("finished", "failed")]
    scores = np.array([score(trial) for trial in ended])
    values = {key: [trial.job.swept.get(key) for trial in ended] for key in trials[0].job.swept}
    found = keys_that_matter({key: _comparable(values[key]) for key in values}, scores)
    sentences = [
        f"{key} mattered. {_best_and_worst(values[key], scores, name, number)}" for key in found
    ]
    if rest := [key for key in values if key not in found]:
        these = f"The {counted(len(ended), 'trial')}" if len(ended) > 1 else "One trial"
        which = "which key matters" if len(rest) > 1 else f"whether {rest[0]} matters"
        if found:
            verb = "matters" if len(rest) == 1 else "matter"
            sentences.append(f"{these} cannot tell whether {listed(rest)} also {verb}.")
        elif len(ended) > 1 and len(set(scores)) == 1:
            sentences.append(f"{these} all have the same {name}, so they cannot tell {which}.")
        else:
            sentences.append(f"{these} cannot tell {which}. More trials may.")
    return sentences


def _comparable(values: list[Any]) -> Array:
    """Numbers keep their order, and anything else is a label."""
    if all(map(is_number, values)):
        return np.array(values, float)
    return np.array([shown(value) for value in values])


def _best_and_worst(values: list[Any], scores: Array, name: str, number: NumberFormat) -> str:
    from scipy.stats import rankdata

    places = _comparable(values)
    bands = places
    if places.dtype == float and len(set(places)) > _BANDS:
        bands = (rankdata(places) - 0.5) * _BANDS // len(places)
    ranks = rankdata(scores)
    members = [np.flatnonzero(bands == band) for band in np.unique(bands)]
    members.sort(key=lambda indices: ranks[indices].mean())

    def described(indices: Array) -> str:
        in_order = indices[np.argsort(places[indices])]
        first, last = shown(values[in_order[0]]), shown(values[in_order[-1]])
        band = first if first == last else f"{first} to {last}"
        finished = [score for score in scores[indices] if math.isfinite(score)]
        facts = [f"mean {name} {number(float(np.mean(finished)))}"] if finished else []
        if failed := len(indices) - len(finished):
            facts.append(f"{failed} of {counted(len(indices), 'trial')} failed")
        return f"{band} ({'; '.join(facts)})"

    return f"Trials did best at {described(members[-1])}, and worst at {described(members[0])}."
