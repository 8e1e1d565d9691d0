"""Optimal values and policies, by value iteration and by policy iteration."""

import hashlib
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.tabular.bellman import evaluate_policy, greedy_policy, q_from_v
from rlcore.tabular.mdp import FiniteMDP
from rlcore.tabular.reward_process import distances, no_finite_value

_SETTLED = 1e-14  # a change, relative to the largest value, that is only rounding
_PATIENCE = 100  # sweeps without a change of policy before its values are solved for directly


class Solution(NamedTuple):
    """A solver's answer, or its best guess so far."""

    values: Array  # [S]
    q: Array  # [S, A]
    policy: Array  # [S] actions; 0 in terminal states
    residual: float  # the most that this iteration's Bellman backup moved a value
    optimal: bool


def value_iteration(mdp: FiniteMDP, gamma: float) -> Solution:
    """The optimal solution, by repeating V(s) = max over a of Q(s, a)."""
    return deque(value_iteration_steps(mdp, gamma), maxlen=1).pop()


def policy_iteration(mdp: FiniteMDP, gamma: float) -> Solution:
    """The optimal solution, by evaluating a policy exactly and making it greedy, in turns."""
    return deque(policy_iteration_steps(mdp, gamma), maxlen=1).pop()


def value_iteration_steps(mdp: FiniteMDP, gamma: float) -> Iterator[Solution]:
    """Every sweep, ending with the optimal solution.

    Small changes do not show that values are right when the discount is near 1. So once the sweeps
    settle, the policy is evaluated exactly and checked to be one that cannot be improved.
    """
    policy = _first_policy(mdp, gamma)
    # At discount 1 the equation has many solutions; rising from a real policy finds the true one.
    values = evaluate_policy(mdp, policy, gamma) if gamma == 1 else np.zeros(mdp.num_states)
    states, unchanged = np.arange(mdp.num_states), 0
    for _ in range(mdp.num_states + 10 * _PATIENCE):
        q = q_from_v(mdp, values, gamma)
        improved = greedy_policy(q, policy)
        unchanged = unchanged + 1 if np.array_equal(improved, policy) else 0
        best = q[states, improved]
        policy, values, residual = improved, best, float(np.abs(best - values).max())
        yield Solution(values, q, policy, residual, optimal=False)
        if residual <= _SETTLED * np.abs(values).max() or unchanged == _PATIENCE:
            break
    yield from _improve_until_stable(mdp, gamma, policy)


def policy_iteration_steps(mdp: FiniteMDP, gamma: float) -> Iterator[Solution]:
    """Every policy with its exact values, ending with the optimal solution."""
    return _improve_until_stable(mdp, gamma, _first_policy(mdp, gamma))


def _improve_until_stable(mdp: FiniteMDP, gamma: float, policy: Array) -> Iterator[Solution]:
    seen = set()  # rounding can make equally good policies take turns
    while True:
        seen.add(_fingerprint(policy))
        values = evaluate_policy(mdp, policy, gamma)
        q = q_from_v(mdp, values, gamma)
        improved = greedy_policy(q, policy)
        residual = float(np.abs(q.max(axis=1) - values).max())
        stable = _fingerprint(improved) in seen
        if stable and residual > 1e-9 * np.abs(values).max():
            raise RlcoreError(f"Rounding keeps this MDP from being solved at discount {gamma}.")
        yield Solution(values, q, policy, residual, optimal=stable)
        if stable:
            return
        policy = improved


def _fingerprint(policy: Array) -> bytes:
    return hashlib.sha256(policy.tobytes()).digest()


def _first_policy(mdp: FiniteMDP, gamma: float) -> Array:
    """A policy whose values are finite.

    At discount 1, that is one which rests wherever it can for free and otherwise heads for an
    ending or a rest. Strict improvements on it stay finite unless the optimum itself is infinite.
    """
    if gamma != 1:
        return greedy_policy(q_from_v(mdp, np.zeros(mdp.num_states), gamma))
    shape = mdp.legal.shape
    rests = _resting_actions(mdp)
    finishes = np.where(rests.any(axis=1, keepdims=True), rests, mdp.endings > 0)
    pairs, targets = mdp.transitions.nonzero()
    sources = pairs // mdp.num_actions
    backwards = sparse.coo_array(
        (np.ones(len(pairs)), (targets, sources)), (mdp.num_states, mdp.num_states)
    )
    distance = distances(backwards, finishes.any(axis=1) | mdp.terminal)
    for state in np.flatnonzero(np.isinf(distance)):
        raise no_finite_value(mdp.where(state), gamma)
    nears = finishes.copy()
    nears.flat[pairs[distance[targets] < distance[sources]]] = True
    steps_left = (mdp.transitions @ (distance + 1)).reshape(shape)
    return np.where(nears, steps_left, np.inf).argmin(axis=1)


def _resting_actions(mdp: FiniteMDP) -> Array:
    """Actions [S, A] that pay 0 and lead only to states that have such an action too."""
    rests = mdp.legal & (mdp.rewards == 0)
    leading_to = mdp.transitions.tocsc()
    lost = np.flatnonzero(~rests.any(axis=1))
    while len(lost):
        pairs = leading_to[:, lost].indices
        pairs = pairs[rests.flat[pairs]]
        rests.flat[pairs] = False
        touched = np.unique(pairs // mdp.num_actions)
        lost = touched[~rests[touched].any(axis=1)]
    return rests
