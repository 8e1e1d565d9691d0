"""Values where there are no choices: of a list of rewards, and of a Markov reward process."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph, linalg

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.tabular.mdp import SUM_TOLERANCE

_DENSE_STATES = 100  # up to here LAPACK beats the set-up cost of a sparse solve
_DIRECT_STATES = 2000  # up to here a factorisation is quick even if it fills in completely
_LONGEST_HORIZON = 1e10  # in steps; float64 keeps about six digits of a value at this horizon


def check_discount(gamma: float) -> None:
    if not 0 <= gamma <= 1:
        raise RlcoreError(f"The discount must be between 0 and 1, not {gamma}.")


def discounted_return(rewards: Sequence[float] | Array, gamma: float) -> float:
    """r[0] + gamma r[1] + gamma^2 r[2] + ..."""
    check_discount(gamma)
    return float(np.dot(rewards, float(gamma) ** np.arange(len(rewards))))


def reward_process_values(
    transitions: ArrayLike | sparse.sparray, rewards: ArrayLike, gamma: float
) -> Array:
    """Solve v = r + gamma P v for P [S, S], dense or sparse, and the reward on leaving, r [S].

    A state that leads only to itself and pays 0 serves as a terminal state.
    """
    chain, rewards = sparse.csr_array(transitions, dtype=float), np.asarray(rewards, float)
    if rewards.ndim != 1 or chain.shape != rewards.shape * 2:
        raise RlcoreError("Transitions must be [S, S] and rewards [S].")
    if not ((chain.data >= 0).all() and np.isfinite(rewards).all()):
        raise RlcoreError("Probabilities cannot be negative, and rewards must be finite.")
    totals = chain.sum(axis=1)
    for state in np.flatnonzero(abs(totals - 1) > SUM_TOLERANCE):
        raise RlcoreError(f"State {state}: probabilities add up to {totals[state]:.7g}, not 1.")
    chain = sparse.diags_array(1 / totals) @ chain
    values = chain_values(chain, rewards, np.zeros(len(rewards), bool), gamma)
    for state in np.flatnonzero(np.isnan(values)):
        raise no_finite_value(f"State {state}", gamma)
    return values


def no_finite_value(where: str, gamma: float) -> RlcoreError:
    return RlcoreError(
        f"{where} has no finite value at discount {gamma}: from there, rewards or costs can keep "
        "coming without the episode ever ending. Use a lower discount."
    )


def chain_values(chain: sparse.csr_array, rewards: Array, can_end: Array, gamma: float) -> Array:
    """Values [S], NaN where the return is not finite. Rows that `can_end` [S] add up to below 1."""
    check_discount(gamma)
    if gamma < 1:
        return _solve(chain, rewards, gamma)
    # A loop that is never left makes the system singular. It is worth 0 if it pays nothing.
    looping, endless = endless_states(chain, rewards, can_end)
    values = np.where(endless, np.nan, 0.0)
    passing = np.flatnonzero(~looping & ~endless)
    if len(passing):
        values[passing] = _solve(chain[passing][:, passing], rewards[passing], gamma)
    return values


def endless_states(chain: sparse.csr_array, rewards: Array, can_end: Array) -> tuple[Array, Array]:
    """Which states [S] lie in a loop that is never left, and which can reach one that pays."""
    links = chain > 0
    count, group = csgraph.connected_components(links, connection="strong")
    sources, targets = links.nonzero()
    has_exit = np.zeros(count, bool)
    has_exit[group[sources[group[sources] != group[targets]]]] = True
    has_exit[group[can_end]] = True
    looping = ~has_exit[group]
    return looping, np.isfinite(distances(links.T, looping & (rewards != 0)))


def distances(links: sparse.sparray, origins: Array) -> Array:
    """Fewest links from any of `origins` [S] bool to each state [S]; infinite without a path."""
    if not origins.any():
        return np.full(len(origins), np.inf)
    graph = sparse.csr_matrix(links, dtype=float)
    return csgraph.dijkstra(graph, indices=np.flatnonzero(origins), unweighted=True, min_only=True)


def _solve(chain: sparse.csr_array, rewards: Array, gamma: float) -> Array:
    """Solve (I - gamma P) v = r; all NaN if rounding would swamp the answer."""
    if gamma <= 1 - 1 / _LONGEST_HORIZON:
        return _linear_solve(chain, rewards, gamma)
    try:
        horizon = _linear_solve(chain, np.ones(len(rewards)), gamma)
    except (np.linalg.LinAlgError, RuntimeError):  # singular in floating point
        horizon = np.array(np.inf)
    if not ((horizon > 0.5) & (horizon < _LONGEST_HORIZON)).all():
        return np.full(len(rewards), np.nan)
    return _linear_solve(chain, rewards, gamma)


def _linear_solve(chain: sparse.csr_array, rewards: Array, gamma: float) -> Array:
    size = len(rewards)
    if size <= _DENSE_STATES:
        return np.linalg.solve(np.eye(size) - gamma * chain.toarray(), rewards)
    system = sparse.eye_array(size, format="csr") - gamma * chain
    # A map in reading order links only states with nearby numbers, and factorises cheaply.
    sources, targets = chain.nonzero()
    bandwidth = int(np.abs(sources - targets).max(initial=0))
    is_narrow = bandwidth**2 <= 4 * size
    if size > _DIRECT_STATES and not is_narrow:  # a factorisation may fill in
        values = _krylov_solve(system, rewards)
        if values is not None:
            return values
    # The diagonal dominates, so no pivoting is needed, and rows are too short to gain from blocks.
    return linalg.splu(system.tocsc(), diag_pivot_thresh=0, relax=1, panel_size=1).solve(rewards)


def _krylov_solve(system: sparse.csr_array, rewards: Array) -> Array | None:
    """The solution to full precision, or None as soon as progress slows.

    Graphs that make a factorisation fill in mix fast, so this finishes on them. It stalls on grids,
    and those factorise cheaply.
    """
    values, residual, earlier = np.zeros(len(rewards)), rewards, np.inf
    error = np.abs(residual).max()
    while error > 1e-14 * np.abs(values).max():
        if not error < earlier / 10:
            return None
        with np.errstate(all="ignore"):
            values = values + linalg.lgmres(system, residual, maxiter=1, inner_m=40)[0]
        residual, earlier = rewards - system @ values, error
        error = np.abs(residual).max()
    return values if np.isfinite(error) else None
