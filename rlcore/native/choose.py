"""Turns scores into actions. Every algorithm, path and phase picks its actions here."""

import math
from typing import Any, NamedTuple

from rlcore.interfaces import Array
from rlcore.native.jit import jit
from rlcore.native.random import normal, uniform


class Rule(NamedTuple):
    """How scores become an action."""

    heads: Array  # [H] int64 sizes; empty for continuous actions, whose scores are means
    std: Array  # [H] float32 for continuous actions, otherwise empty
    sample: bool  # draw from the distribution that the scores define, or else take the best
    epsilon: float  # the chance of a uniformly random legal action instead


@jit
def choose_all(rule: Rule, scores: Array, mask: Array, rng: Array, actions: Array) -> None:
    """Fill actions [N, H] from scores [N, M or H], mask [N, M] and streams [N]."""
    for n in range(len(actions)):
        choose_one(rule, scores[n], mask[n], rng[n], actions[n])


@jit
def choose_one(rule: Rule, scores: Array, mask: Array, stream: Any, action: Array) -> None:
    for h in range(len(rule.std)):
        action[h] = scores[h] + (rule.std[h] * normal(stream) if rule.sample else 0.0)

    explore = rule.epsilon > 0 and uniform(stream) < rule.epsilon
    start = 0
    for h in range(len(rule.heads)):
        stop = start + rule.heads[h]
        best = start
        for index in range(start, stop):
            if mask[index] and (not mask[best] or scores[index] > scores[best]):
                best = index
        if explore or rule.sample:
            best = _draw(scores, mask, start, stop, best, explore, uniform(stream))
        action[h] = best - start
        start = stop


@jit
def _draw(
    scores: Array, mask: Array, start: int, stop: int, best: int, flat: bool, draw: float
) -> int:
    """The legal index at quantile `draw` of the softmax, or of the uniform law if `flat`."""
    total = 0.0
    for index in range(start, stop):
        if mask[index]:
            total += 1.0 if flat else math.exp(scores[index] - scores[best])
    remaining = draw * total
    for index in range(start, stop):
        if mask[index]:
            remaining -= 1.0 if flat else math.exp(scores[index] - scores[best])
            if remaining < 0:
                return index
    return best
