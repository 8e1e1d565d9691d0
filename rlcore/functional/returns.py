"""Returns and advantages over rollouts. Every array is [T, N].

One rule holds throughout: termination stops bootstrapping, and either kind of ending cuts a trace.
`next_value` is V of the observation that a step led to, before any reset.
"""

import numpy as np

from rlcore.interfaces import Array, Rollout
from rlcore.native.jit import jit


def gae(rollout: Rollout, value: Array, next_value: Array, gamma: float, lambda_: float) -> Array:
    """Generalised advantage estimates.

    delta[t] = reward[t] + gamma * next_value[t] - value[t]
    advantage[t] = delta[t] + gamma * lambda * advantage[t + 1]
    """
    advantage = np.empty(value.shape)
    ends = rollout.terminated, rollout.truncated
    _gae(rollout.reward, *ends, value, next_value, float(gamma), float(lambda_), advantage)
    return advantage


@jit
def _gae(
    reward: Array,
    terminated: Array,
    truncated: Array,
    value: Array,
    next_value: Array,
    gamma: float,
    lambda_: float,
    out: Array,
) -> None:
    if not reward.shape == terminated.shape == truncated.shape == next_value.shape == out.shape:
        raise ValueError("The rewards and the values must all be [T, N].")
    for t in range(len(out) - 1, -1, -1):
        for n in range(out.shape[1]):
            future = 0.0 if terminated[t, n] else next_value[t, n]
            out[t, n] = reward[t, n] + gamma * future - value[t, n]
            if t + 1 < len(out) and not (terminated[t, n] or truncated[t, n]):
                out[t, n] += gamma * lambda_ * out[t + 1, n]


def lambda_returns(rollout: Rollout, next_value: Array, gamma: float, lambda_: float) -> Array:
    """G[t] = reward[t] + gamma * ((1 - lambda) * next_value[t] + lambda * G[t + 1]).

    Where the trace is cut, `next_value` stands for G[t + 1] too.
    """
    cut = rollout.terminated | rollout.truncated
    cut[-1] = True
    share = np.where(cut, 1.0, 1 - lambda_)
    future = np.where(rollout.terminated | (share == 0), 0, next_value) * share
    return discounted_sums(rollout.reward + gamma * future, cut, gamma * lambda_)


def reward_to_go(rollout: Rollout, next_value: Array, gamma: float) -> Array:
    """G[t] = reward[t] + gamma * G[t + 1], with `next_value` for whatever a cut leaves unseen."""
    return lambda_returns(rollout, next_value, gamma, 1.0)


def at_episode_start(values: Array, ended: Array) -> Array:
    """For each step, `values` at the first step of its episode."""
    starts = np.zeros(values.shape, np.int64)
    starts[1:] = ended[:-1] * np.arange(1, len(values))[:, None]
    return np.take_along_axis(values, np.maximum.accumulate(starts), axis=0)


def discounted_sums(terms: Array, ended: Array, discount: float) -> Array:
    """sums[t] = terms[t] + discount * sums[t + 1], starting afresh at each ending."""
    sums = np.array(terms, np.float64, order="C")
    _accumulate_backwards(sums, np.broadcast_to(ended, sums.shape), float(discount))
    return sums


@jit
def _accumulate_backwards(sums: Array, ended: Array, discount: float) -> None:
    for t in range(len(sums) - 2, -1, -1):
        for n in range(sums.shape[1]):
            if not ended[t, n]:
                sums[t, n] += discount * sums[t + 1, n]
