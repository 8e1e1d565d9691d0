"""Turns scores into actions. Every algorithm, path and phase picks its actions here."""

import math
from typing import Any, NamedTuple

from rlcore.interfaces import Array
from rlcore.native.jit import jit
from rlcore.native.random import normal, uniform

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Rule(NamedTuple):
    """How scores become an action."""

    heads: Array  # [H] int64 sizes; empty for continuous actions, whose scores are means
    std: Array  # [H] float32 for continuous actions, otherwise empty
    sample: bool  # draw from the distribution that the scores define, or else take the best
    epsilon: float  # the chance of a uniformly random legal action instead


@jit
def choose_all(
    rule: Rule, scores: Array, mask: Array, rng: Array, actions: Array, log_prob: Array
) -> None:
    """Fill actions [N, H] and log_prob [N] from scores [N, M or H], mask [N, M] and streams [N]."""
    for n in range(len(actions)):
        log_prob[n] = choose_one(rule, scores[n], mask[n], rng[n], actions[n])


@jit
def choose_one(rule: Rule, scores: Array, mask: Array, stream: Any, action: Array) -> float:
    """Fill `action`, and return its log-probability if it was sampled."""
    log_prob = 0.0
    for h in range(len(rule.std)):
        action[h] = scores[h]
        if rule.sample:
            noise = normal(stream)
            action[h] += rule.std[h] * noise
            log_prob -= 0.5 * noise**2 + math.log(rule.std[h]) + LOG_SQRT_2PI

    explore = rule.epsilon > 0 and uniform(stream) < rule.epsilon
    start = 0
    for h in range(len(rule.heads)):
        stop = start + rule.heads[h]
        head_scores, head_mask = scores[start:stop], mask[start:stop]
        if explore:
            action[h] = _any_legal(head_mask, uniform(stream))
        elif rule.sample:
            action[h], head_log_prob = _from_softmax(head_scores, head_mask, uniform(stream))
            log_prob += head_log_prob
        else:
            action[h] = best_legal(head_scores, head_mask)
        start = stop
    return log_prob


@jit
def best_legal(scores: Array, mask: Array) -> int:
    best = 0
    for index in range(1, len(mask)):
        if mask[index] and (not mask[best] or scores[index] > scores[best]):
            best = index
    return best


@jit
def _any_legal(mask: Array, draw: float) -> int:
    legal = 0
    for index in range(len(mask)):
        legal += mask[index]
    skip = int(draw * legal)
    for index in range(len(mask)):
        skip -= mask[index]
        if skip < 0:
            return index
    return 0


@jit
def _from_softmax(scores: Array, mask: Array, draw: float) -> tuple[int, float]:
    """The legal index at quantile `draw`, and its log-probability."""
    best = best_legal(scores, mask)
    total = 0.0
    for index in range(len(mask)):
        if mask[index]:
            total += math.exp(scores[index] - scores[best])
    chosen, remaining = best, draw * total
    for index in range(len(mask)):
        if mask[index]:
            remaining -= math.exp(scores[index] - scores[best])
            if remaining < 0:
                chosen = index
                break
    return chosen, scores[chosen] - scores[best] - math.log(total)
