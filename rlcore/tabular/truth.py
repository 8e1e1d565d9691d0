"""Holds a learner's estimates against the exact values of the MDP that it is learning."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from functools import lru_cache, partial
from statistics import median_low
from typing import TYPE_CHECKING, Any

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.functional.returns import gae
from rlcore.interfaces import Array, Estimates, Rollout
from rlcore.tabular.bellman import q_from_v, values_or_nan
from rlcore.tabular.mdp import FiniteMDP
from rlcore.tabular.solvers import value_iteration

if TYPE_CHECKING:
    from rlcore.agents.base import Agent

_TIME_SHARE = 0.04  # of the run, past which points are skipped
_FREE_SECONDS = 0.005  # before that share applies, so that the shortest runs get curves too
_ONE_HOT_ENTRIES = 2**22  # the most that a network is asked to expand at once
_NAMED_STATES = 1000  # larger policies are given by number only


class Truth:
    """The `truth/` charts. Errors are root mean squares over the samples in `Estimates`.

    A state therefore counts as often as it is visited. Metrics that have no finite value, which
    can happen at discount 1, are left out.
    """

    def __init__(self, mdp: FiniteMDP, agent: Agent, gamma: float, gae_lambda: float = 1.0) -> None:
        self.mdp, self.agent, self.gamma, self.gae_lambda = mdp, agent, gamma, gae_lambda
        self.optimal = _optimal_values(mdp, gamma)
        self._began = time.process_time()
        self._costs: list[float] = []

    def scalars(
        self, rollout: Rollout, estimates: Estimates, force: bool = False
    ) -> dict[str, float]:
        """Scalars by tag. Empty, unless forced, while they have used up their share of the time."""
        now = time.process_time()
        # By the typical point, since the first two also pay for compiling the agent's functions.
        spent = median_low(self._costs[2:] or [0.0]) * len(self._costs)
        if not force and spent > _FREE_SECONDS + _TIME_SHARE * (now - self._began):
            return {}
        with np.errstate(all="ignore"):
            scalars = self._measure(rollout, estimates)
        self._costs.append(time.process_time() - now)
        return {f"truth/{tag}": value for tag, value in scalars.items() if math.isfinite(value)}

    def _measure(self, rollout: Rollout, estimates: Estimates) -> dict[str, float]:
        mdp, agent = self.mdp, self.agent
        achieved = _agent_values(mdp, _policy(mdp, agent, greedy=False), self.gamma)
        values = achieved if agent.on_policy else self.optimal
        states, actions = estimates.obs[:, 0].astype(int), estimates.action[:, 0].astype(int)
        pairs = states * mdp.num_actions + actions
        q = q_from_v(mdp, values, self.gamma).flat[pairs]
        visits = np.bincount(states)
        visited = np.flatnonzero(visits)
        critic = _for_states(mdp, agent.values, visited)
        # A baseline cannot bias a gradient, so bias is that of the estimate with V(s) added back.
        unbiased = q if agent.value_based else self._exact_targets(rollout, values)
        # Q(s, a) - V(s) holds no noise: a value-based learner's is in its targets.
        noisy = estimates.target if agent.value_based else estimates.advantage
        return {
            "value_error": _rms(critic - values[visited], visits[visited]),
            "advantage_error": _rms(estimates.advantage - (q - values[states])),
            "advantage_bias": bias_by_group(pairs, estimates.target - unbiased),
            "advantage_variance": variance_by_group(pairs, noisy),
            "regret": float(np.maximum(_from_start(mdp, self.optimal - achieved), 0.0)),
        }

    def _exact_targets(self, rollout: Rollout, values: Array) -> Array:
        """The targets [B] that an exact critic would give on the same rollout.

        Their mean is Q(s, a). They share the luck of the real targets, so subtracting them, where
        subtracting Q would do, leaves the bias with far less noise around it.
        """
        value, next_value = (values[o[..., 0].astype(int)] for o in (rollout.obs, rollout.next_obs))
        return (value + gae(rollout, value, next_value, self.gamma, self.gae_lambda)).ravel()


def bias_by_group(groups: Array, errors: Array) -> float:
    """The RMS over samples of their group's mean error. Both are [B], in order of time.

    Squaring a group's mean would count its noise as bias, and neighbouring returns share their
    noise. So the means of the earlier and the later half are multiplied instead.
    """
    cells = 2 * groups + (np.arange(len(errors)) >= len(errors) // 2)
    sizes = np.bincount(cells, minlength=2 * groups.max() + 2).reshape(-1, 2)
    both = sizes.all(axis=1)
    if not both.any():
        return math.nan
    means = np.bincount(cells, errors, sizes.size).reshape(-1, 2)[both] / sizes[both]
    squared_bias = np.average(means.prod(axis=1), weights=sizes[both].sum(axis=1))
    return float(np.sqrt(np.maximum(squared_bias, 0.0)))


def variance_by_group(groups: Array, samples: Array) -> float:
    """The variance of `samples` [B] within `groups` [B], pooled."""
    counts = np.bincount(groups)
    spread = samples - np.bincount(groups, samples)[groups] / counts[groups]
    repeats = len(samples) - np.count_nonzero(counts)
    return float(spread @ spread / repeats) if repeats else math.nan


def exact_summary(mdp: FiniteMDP, agent: Agent, gamma: float) -> dict[str, Any]:
    """The `exact` part of a run's summary. A value that is not finite is None."""
    with np.errstate(all="ignore"):
        policy = _policy(mdp, agent, greedy=True)
    actions = policy.argmax(axis=1).tolist()
    starts = {
        "v_start": _from_start(mdp, _agent_values(mdp, policy, gamma)),
        "v_star_start": _from_start(mdp, _optimal_values(mdp, gamma)),
    }
    summary: dict[str, Any] = {k: v if math.isfinite(v) else None for k, v in starts.items()}
    summary["policy"] = actions
    if mdp.num_states <= _NAMED_STATES:
        summary["policy_by_name"] = {
            mdp.state_names[state]: mdp.action_names[actions[state]]
            for state in np.flatnonzero(~mdp.terminal)
        }
    return summary


@lru_cache(maxsize=1)
def _optimal_values(mdp: FiniteMDP, gamma: float) -> Array:
    try:
        return value_iteration(mdp, gamma).values
    except RlcoreError as error:
        logging.getLogger(__name__).warning("No optimal values to compare with. %s", error)
        return np.full(mdp.num_states, np.nan)


def _policy(mdp: FiniteMDP, agent: Agent, greedy: bool) -> Array:
    """The agent's probabilities [S, A], zero in terminal states."""
    policy = np.zeros(mdp.legal.shape)
    live = np.flatnonzero(~mdp.terminal)
    policy[live] = _for_states(mdp, partial(agent.action_probabilities, greedy=greedy), live)
    return policy


def _agent_values(mdp: FiniteMDP, policy: Array, gamma: float) -> Array:
    try:
        return values_or_nan(mdp, policy, gamma)
    except RlcoreError:  # a diverged agent has no policy, and the trainer says so
        return np.full(mdp.num_states, np.nan)


def _for_states(mdp: FiniteMDP, method: Callable[[Array, Array], Array], states: Array) -> Array:
    """`method(obs, mask)` over the given states, in pieces that keep memory flat."""
    pieces = np.array_split(states, 1 + len(states) * mdp.num_states // _ONE_HOT_ENTRIES)
    rows = ((piece[:, None].astype(np.float32), mdp.legal[piece]) for piece in pieces)
    return np.concatenate([np.array(method(obs, mask)) for obs, mask in rows])


def _from_start(mdp: FiniteMDP, values: Array) -> float:
    possible = mdp.start > 0
    return float(mdp.start[possible] @ values[possible])


def _rms(errors: Array, weights: Array | None = None) -> float:
    return float(np.sqrt(np.average(np.square(errors), weights=weights)))
