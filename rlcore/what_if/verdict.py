"""Says in words how the choice that was taken compares with the others."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from rlcore.interfaces import Array

if TYPE_CHECKING:
    from rlcore.what_if.result import Choice, Interval, WhatIf

Standing = Literal["taken", "better", "worse", "same", "unclear"]
MOST_NAMED = 2  # a longer list of choices is counted instead


class Comparison(NamedTuple):
    gain: float
    interval: Interval
    standing: Standing


TAKEN = Comparison(0.0, (0.0, 0.0), "taken")


def compare(gains: Array, rivals: int, negligible: float) -> Comparison:
    """The mean of a choice's gains [R] over the one taken, its interval, and what that shows.

    The verdict picks from all the `rivals`, so their intervals hold together at 95% (Bonferroni).
    Taken one by one, eight equal moves would name a false winner up to one time in five.
    """
    gain = float(gains.mean())
    quantile = stdtrit(len(gains) - 1, 1 - 0.025 / rivals)
    margin = float(quantile * gains.std(ddof=1) / np.sqrt(len(gains)))
    standing: Standing = "unclear"
    if abs(gain) + margin <= negligible:
        standing = "same"
    elif abs(gain) > max(margin, negligible):
        standing = "better" if gain > 0 else "worse"
    return Comparison(gain, (gain - margin, gain + margin), standing)


def verdict(result: WhatIf, phrase: Callable[[str], str]) -> str:
    """One or two sentences, in which `phrase` turns a choice's name into a noun phrase."""
    taken = phrase(result.taken.name)
    others = sorted((one for one in result if not one.taken), key=lambda one: -one.gain)
    better = [one for one in others if one.standing == "better"]
    worse = [one for one in others if one.standing == "worse"]
    level = [one for one in others if one.standing in ("same", "unclear")]

    def listed(choices: list[Choice]) -> str:
        if len(choices) > MOST_NAMED:
            return f"{len(choices)} other choices"
        return " and ".join(phrase(choice.name) for choice in choices)

    if not others:
        return _sentence(f"{taken} was the only legal choice")
    if better:
        gap = _amount(better[0].gain)
        return _sentence(f"{listed(better[:1])} would have beaten {taken} by {gap}")
    sentences = []
    if worse:
        or_more = " or more" if len(worse) > 1 else ""
        sentences.append(f"{taken} beat {listed(worse)} by {_amount(worse[0].gain)}{or_more}")
    if level:
        rest = "the rest" if len(level) > 1 else listed(level)
        subject = f"from {rest}" if worse else f"between {taken} and {rest}"
        sentences.append(_no_difference(subject, level))
    return " ".join(map(_sentence, sentences))


def _amount(value: float) -> str:
    """A difference's size, with two decimals unless they would hide it."""
    size = abs(value)
    return f"{size:.2f}" if size >= 0.01 else f"{size:.2g}"


def _no_difference(subject: str, level: list[Choice]) -> str:
    if all(choice.standing == "same" for choice in level):
        return f"no difference {subject}"
    widest = max(abs(end) for choice in level for end in choice.gain_interval)
    return f"no clear difference {subject}: any gap is at most {_amount(widest)}"


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
