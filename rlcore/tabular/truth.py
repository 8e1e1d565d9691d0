"""Holds a learner's estimates against the exact values of the MDP that it is learning."""

from __future__ import annotations

import logging
import math
import time
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Estimates
from rlcore.tabular.bellman import q_from_v, values_or_nan
from rlcore.tabular.mdp import FiniteMDP
from rlcore.tabular.solvers import value_iteration

if TYPE_CHECKING:
    from rlcore.agents.base import Agent

_TIME_SHARE = 0.05  # of the run, past which points are skipped
_ONE_HOT_ENTRIES = 2**22  # the most that a network is asked to expand at once
_NAMED_STATES = 1000  # larger policies are given by number only


class Truth:
    """The `truth/` charts. Errors are root mean squares over the samples in `Estimates`.

    A state therefore counts as often as it is visited. Figures that have no finite value, which
    can happen at discount 1, are left out.
    """

    def __init__(self, mdp: FiniteMDP, agent: Agent, gamma: float) -> None:
        self.mdp, self.agent, self.gamma = mdp, agent, gamma
        self.optimal = _optimal_values(mdp, gamma)
        self._began, self._spent = time.process_time(), 0.0

    def scalars(self, estimates: Estimates, force: bool = False) -> dict[str, float]:
        """Scalars by tag. Empty, unless forced, while they have used up their share of the time."""
        now = time.process_time()
        if not force and self._spent > _TIME_SHARE * (now - self._began):
            return {}
        with np.errstate(all="ignore"):
            scalars = self._measure(estimates)
        self._spent += time.process_time() - now
        return {f"truth/{tag}": value for tag, value in scalars.items() if math.isfinite(value)}

    def _measure(self, estimates: Estimates) -> dict[str, float]:
        mdp, agent = self.mdp, self.agent
        achieved = _agent_values(mdp, _policy(mdp, agent, greedy=False), self.gamma)
        values = self.optimal if agent.value_based else achieved
        states, actions = estimates.obs[:, 0].astype(int), estimates.action[:, 0].astype(int)
        q = q_from_v(mdp, values, self.gamma)[states, actions]
        visits = np.bincount(states)
        visited = np.flatnonzero(visits)
        critic = _for_states(mdp, agent.values, visited)
        bias, variance = bias_and_variance(states * mdp.num_actions + actions, estimates.target - q)
        return {
            "value_error": _rms(critic - values[visited], visits[visited]),
            "advantage_error": _rms(estimates.advantage - (q - values[states])),
            "advantage_bias": bias,
            "advantage_variance": variance,
            "regret": float(np.maximum(_from_start(mdp, self.optimal - achieved), 0.0)),
        }


def bias_and_variance(groups: Array, errors: Array) -> tuple[float, float]:
    """The RMS over samples of their group's mean error, and the variance within groups.

    Both arguments are [B], in order of time. Squaring a group's mean would count its noise as bias,
    and neighbouring returns share their noise. So the means of the earlier and the later half are
    multiplied instead.
    """
    _, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
    spread = errors - (np.bincount(group, errors) / counts)[group]
    repeats = len(errors) - len(counts)
    variance = float(spread @ spread) / repeats if repeats else math.nan

    cell = 2 * group + (np.arange(len(errors)) >= len(errors) // 2)
    sizes = np.bincount(cell, minlength=2 * len(counts)).reshape(-1, 2)
    both = sizes.all(axis=1)
    if not both.any():
        return math.nan, variance
    means = np.bincount(cell, errors, sizes.size).reshape(-1, 2)[both] / sizes[both]
    squared_bias = np.average(means.prod(axis=1), weights=counts[both])
    return float(np.sqrt(np.maximum(squared_bias, 0.0))), variance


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
    policy[live] = _for_states(mdp, lambda *rows: agent.probabilities(*rows, greedy), live)
    return policy


def _agent_values(mdp: FiniteMDP, policy: Array, gamma: float) -> Array:
    try:
        return values_or_nan(mdp, policy, gamma)
    except RlcoreError:  # a diverged agent has no policy, and the trainer says so
        return np.full(mdp.num_states, np.nan)


def _for_states(mdp: FiniteMDP, method: Any, states: Array) -> Array:
    """`method(obs, mask)` over the given states, in pieces that keep memory flat."""
    pieces = np.array_split(states, 1 + len(states) * mdp.num_states // _ONE_HOT_ENTRIES)
    rows = ((piece[:, None].astype(np.float32), mdp.legal[piece]) for piece in pieces)
    return np.concatenate([np.array(method(obs, mask)) for obs, mask in rows])


def _from_start(mdp: FiniteMDP, values: Array) -> float:
    possible = mdp.start > 0
    return float(mdp.start[possible] @ values[possible])


def _rms(errors: Array, weights: Array | None = None) -> float:
    return float(np.sqrt(np.average(np.square(errors), weights=weights)))
