"""The Bellman equations: between V, Q and A, and the value of a policy."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.tabular.mdp import SUM_TOLERANCE, FiniteMDP
from rlcore.tabular.reward_process import (
    chain_values,
    check_discount,
    endless_states,
    no_finite_value,
)


def q_from_v(mdp: FiniteMDP, values: ArrayLike, gamma: float) -> Array:
    """Q(s, a) = E[r + gamma V(s')], [S, A]. Illegal actions are -inf; terminal states are 0."""
    check_discount(gamma)
    q = mdp.rewards + gamma * (mdp.transitions @ np.asarray(values)).reshape(mdp.legal.shape)
    q[~mdp.legal & ~mdp.terminal[:, None]] = -np.inf
    return q


def v_from_q(mdp: FiniteMDP, q: Array, policy: ArrayLike) -> Array:
    """V(s) = the sum over a of policy(a | s) Q(s, a), [S]."""
    chances = action_probabilities(mdp, policy)
    return (chances * np.where(chances > 0, q, 0.0)).sum(axis=1)


def advantages(mdp: FiniteMDP, policy: ArrayLike, gamma: float) -> Array:
    """A(s, a) = Q(s, a) - V(s) of a policy, [S, A]."""
    values = evaluate_policy(mdp, policy, gamma)
    return q_from_v(mdp, values, gamma) - values[:, None]


def greedy_policy(q: Array, current: Array | None = None) -> Array:
    """The best action in each state, [S].

    `current` [S] keeps its action where that is as good up to rounding. At discount 1 this matters:
    standing still ties with heading for the goal.
    """
    best = q.argmax(axis=1)
    if current is None:
        return best
    states = np.arange(len(q))
    top = q[states, best]
    return np.where(top - q[states, current] > 1e-13 * np.abs(top).max(), best, current)


def evaluate_policy(mdp: FiniteMDP, policy: ArrayLike, gamma: float) -> Array:
    """The exact values [S] of a policy, by a linear solve."""
    values = values_or_nan(mdp, policy, gamma)
    for state in np.flatnonzero(np.isnan(values)):
        raise no_finite_value(mdp.where(state), gamma)
    return values


def values_or_nan(mdp: FiniteMDP, policy: ArrayLike, gamma: float) -> Array:
    """As `evaluate_policy`, with NaN for the states whose return is not finite."""
    return chain_values(*_reward_process(mdp, policy), gamma)


def evaluate_policy_iteratively(
    mdp: FiniteMDP,
    policy: ArrayLike,
    gamma: float,
    tolerance: float = 1e-9,
    max_sweeps: int = 100_000,
) -> Array:
    """Values [S] within `tolerance` of the exact ones, by repeating v = r + gamma P v."""
    check_discount(gamma)
    chain, rewards, can_end = _reward_process(mdp, policy)
    # After n sweeps, `unseen` is the discounted chance that rewards are still to come.
    unseen = np.ones(mdp.num_states)
    if gamma == 1:
        looping, endless = endless_states(chain, rewards, can_end)
        for state in np.flatnonzero(endless):
            raise no_finite_value(mdp.where(state), gamma)
        unseen[looping] = 0.0
    values = np.zeros(mdp.num_states)
    for _ in range(max_sweeps):
        values, unseen = rewards + gamma * (chain @ values), gamma * (chain @ unseen)
        share = unseen.max()
        if share < 1 and share * np.abs(values).max() <= tolerance * (1 - share):
            return values
    raise RlcoreError(
        f"Policy evaluation has not converged after {max_sweeps:,} sweeps. "
        "`evaluate_policy` solves it directly."
    )


def action_probabilities(mdp: FiniteMDP, policy: ArrayLike) -> Array:
    """A policy in either form as checked probabilities [S, A], zero in terminal states."""
    policy = np.asarray(policy)
    if policy.shape == (mdp.num_states,):
        policy = policy[:, None] == np.arange(mdp.num_actions)
    if policy.shape != mdp.legal.shape:
        raise RlcoreError(
            f"A policy is {mdp.num_states} actions, or probabilities {list(mdp.legal.shape)}; "
            f"this one is {list(policy.shape)}."
        )
    chances = np.where(mdp.terminal[:, None], 0.0, policy)
    for state, action in np.argwhere((chances != 0) & ~mdp.legal):
        raise RlcoreError(f"{mdp.where(state, action)}: the policy takes it, but it is illegal.")
    totals = chances.sum(axis=1) + mdp.terminal
    for state in np.flatnonzero(~(abs(totals - 1) <= SUM_TOLERANCE) | (chances < 0).any(axis=1)):
        raise RlcoreError(
            f"{mdp.where(state)}: the policy needs an action, or probabilities that add up to 1."
        )
    return chances / totals[:, None]


def _reward_process(mdp: FiniteMDP, policy: ArrayLike) -> tuple[sparse.csr_array, Array, Array]:
    """The MDP under a policy: transitions [S, S], mean rewards [S], and where it can end [S]."""
    chances = action_probabilities(mdp, policy)
    taken = np.flatnonzero(chances)
    rows = np.searchsorted(taken, np.arange(mdp.num_states + 1) * mdp.num_actions)
    mixer = sparse.csr_array((chances.flat[taken], taken, rows), (mdp.num_states, chances.size))
    can_end = mdp.terminal | (mixer @ mdp.endings.ravel() > 0)
    return mixer @ mdp.transitions, mixer @ mdp.rewards.ravel(), can_end
