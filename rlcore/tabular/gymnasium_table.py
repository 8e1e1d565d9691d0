"""Reads the table `P` that a Gymnasium env exposes, if the env really follows it."""

import logging
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.spaces import Discrete
from scipy import sparse

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.tabular.mdp import OUTCOME, FiniteMDP, Outcome
from rlcore.tabular.reward_process import distances
from rlcore.tabular.toy_text import toy_text_labels

_PROBE_RESETS = 300
_PROBE_STEPS = 2000
_HARMLESS_WRAPPERS = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
)


def mdp_from_gymnasium(env: gymnasium.Env) -> FiniteMDP | None:
    """The env as a `FiniteMDP`, or None, with the reason logged if it has a `P` that cannot serve.

    This plays the env to check the table, so reset it with a seed afterwards.
    """
    if not hasattr(env.unwrapped, "P"):
        return None
    try:
        return read_table(env)
    except RlcoreError as error:
        logging.getLogger(__name__).warning("No exact values for this env. %s", error)
        return None


def read_table(env: gymnasium.Env) -> FiniteMDP:
    """As `mdp_from_gymnasium`, but raises the reason."""
    states, actions = env.observation_space, env.action_space
    if not (isinstance(states, Discrete) and isinstance(actions, Discrete)):
        raise RlcoreError("Its observations and actions are not both Discrete.")
    _check_wrappers(env)
    core: Any = env.unwrapped
    if getattr(core, "fickle_passenger", False):
        raise RlcoreError("Taxi's table `P` leaves out the fickle passenger.")
    table = _outcomes(core, int(states.start), int(actions.start))
    keys = {"states": int(states.n), "actions": int(actions.n), **toy_text_labels(core)}
    start = _start(env, states)
    # Checks every index before any is used. Only states without a row are terminal so far.
    rowless = np.setdiff1d(np.arange(states.n), table["state"])
    listed = FiniteMDP(outcomes=table, start=start, terminal=rowless, **keys)

    legal = listed.legal.copy()
    if callable(getattr(core, "action_mask", None)):  # Taxi's way to give any state's mask
        legal &= np.array([core.action_mask(states.start + s) for s in range(states.n)], bool)
    seen, narrowed = _play(env, listed, legal)
    table = listed.outcomes[legal[listed.outcomes["state"], listed.outcomes["action"]]]
    live = _reachable(table, listed.start)
    if narrowed and (live & ~seen).any():
        raise RlcoreError("It masks actions that `P` lists, in states that play did not all reach.")
    # Gymnasium lists moves out of states in which every episode has already ended.
    terminal = listed.terminal.copy()
    terminal[table["next_state"][table["ends"] & live[table["state"]]]] = True
    return FiniteMDP(outcomes=table, start=start, terminal=np.flatnonzero(terminal & ~live), **keys)


def _check_wrappers(env: gymnasium.Env) -> None:
    while isinstance(env, gymnasium.Wrapper):
        kind = type(env)
        passes_through = (kind.step, kind.reset) == (
            gymnasium.Wrapper.step,
            gymnasium.Wrapper.reset,
        )
        if kind not in _HARMLESS_WRAPPERS and not passes_through:
            raise RlcoreError(f"The wrapper {kind.__name__} may change what its table `P` says.")
        env = env.env


def _outcomes(core: Any, first_state: int, first_action: int) -> Array:
    def entries(level: Any, first: int) -> Any:
        return level.items() if isinstance(level, Mapping) else enumerate(level, first)

    try:
        outcomes = [
            Outcome(state - first_state, action - first_action, p, to - first_state, reward, ends)
            for state, row in entries(core.P, first_state)
            for action, results in entries(row, first_action)
            for p, to, reward, ends in results
        ]
        return np.array(outcomes, OUTCOME)
    except (AttributeError, TypeError, ValueError) as error:
        raise RlcoreError(
            "It has no `P[state][action]` that lists (probability, next state, reward, terminated)."
        ) from error


def _start(env: gymnasium.Env, states: Discrete) -> Any:
    if hasattr(env.unwrapped, "initial_state_distrib"):
        return env.unwrapped.initial_state_distrib
    starts = {int(env.reset(seed=seed)[0]) for seed in range(_PROBE_RESETS)}
    if len(starts) > 1:
        raise RlcoreError("It starts at random but has no `initial_state_distrib` to say how.")
    return starts.pop() - int(states.start)


def _play(env: Any, mdp: FiniteMDP, legal: Array) -> tuple[Array, bool]:
    """Check random play against the table, and narrow `legal` [S, A] to the masks that it shows.

    Returns the states seen [S], and whether any mask was narrower than expected.
    """
    first_state, first_action = int(env.observation_space.start), int(env.action_space.start)
    rng = np.random.default_rng(0)
    seen, narrowed, over = np.zeros(mdp.num_states, bool), False, True
    for step in range(_PROBE_STEPS):
        if over:
            obs, info = env.reset(seed=step)
            state = int(obs) - first_state
            if not (0 <= state < mdp.num_states and mdp.start[state] > 0):
                raise RlcoreError(f"It started in state {obs}, against its start distribution.")
        mask = _shown_mask(env, info, mdp.num_actions)
        if not np.array_equal(mask, legal[state]):
            if seen[state] or mask.shape != legal[state].shape or (mask > legal[state]).any():
                raise RlcoreError(f"{mdp.where(state)}: its action mask disagrees with `P`.")
            legal[state], narrowed = mask, True
        seen[state] = True
        choices = np.flatnonzero(mask)
        if not len(choices):
            raise RlcoreError(f"{mdp.where(state)} has no legal action.")
        action = int(choices[rng.integers(len(choices))])
        obs, reward, terminated, truncated, info = env.step(action + first_action)
        pair, reached = state * mdp.num_actions + action, int(obs) - first_state
        listed = mdp.outcomes[mdp.offsets[pair] : mdp.offsets[pair + 1]].tolist()
        if not any(
            (to, ends) == (reached, bool(terminated)) and abs(paid - reward) <= 1e-6 * abs(paid)
            for *_, to, paid, ends in listed
        ):
            raise RlcoreError(f"{mdp.where(state, action)}: it did something that `P` omits.")
        state, over = reached, terminated or truncated
    return seen, narrowed


def _shown_mask(env: Any, info: dict[str, Any], size: int) -> Array:
    if "action_mask" in info:
        return np.asarray(info["action_mask"], bool)
    if env.has_wrapper_attr("action_masks"):
        return np.asarray(env.get_wrapper_attr("action_masks")(), bool)
    return np.ones(size, bool)


def _reachable(table: Array, start: Array) -> Array:
    """The states [S] in which an episode can be under way."""
    on = table[~table["ends"]]
    links = sparse.coo_array(
        (on["probability"], (on["state"], on["next_state"])), (len(start), len(start))
    )
    return np.isfinite(distances(links, start > 0))
