"""Simulates any `FiniteMDP` in compiled code."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from rlcore.interfaces import ActionLayout, Array, Record
from rlcore.native.jit import intrinsic, jit
from rlcore.native.random import uniform
from rlcore.tabular.mdp import OUTCOME, FiniteMDP

from ..runner import CompiledEnv
from .picture import draw_caption, draw_map

# The tables are given by address, so that one compiled function serves MDPs of every size.
_TABLES = ("outcomes", "offsets", "starts", "stats")
_SIZES = ("num_starts", "num_actions", "max_steps")
_PARAMS = np.dtype([(name, np.int64) for name in _TABLES + _SIZES])
_STATE = np.dtype([("rng", np.uint64), ("state", np.int64), ("steps", np.int64)])


class FiniteEnv(CompiledEnv):
    """`max_steps` truncates episodes. `rates` names sets of states [S] that episodes may end in."""

    has_finite_observations = True
    frames_per_second = 4
    clock = "steps"
    mdp: FiniteMDP

    def __init__(
        self,
        num_envs: int,
        name: str,
        mdp: FiniteMDP,
        max_steps: int,
        rates: dict[str, Array] | None = None,
    ) -> None:
        self.name, self.mdp = name, mdp
        self.observation_space = Discrete(mdp.num_states)
        self.action_space = Discrete(mdp.num_actions)
        self.head_names = {"action": mdp.action_names}
        rates = dict(rates or {})
        if mdp.grid:
            rates["goal_rate"] = mdp.grid.marks == "G"
        self.stat_names = tuple(rates)

        starts = np.zeros(np.count_nonzero(mdp.start), OUTCOME)
        starts["next_state"] = np.flatnonzero(mdp.start)
        starts["probability"] = mdp.start[starts["next_state"]]
        stats = np.array(list(rates.values()), np.int64).T.ravel()
        self._tables = mdp.outcomes, mdp.offsets, starts, stats  # kept alive here
        addresses = (table.ctypes.data for table in self._tables)
        params = np.array([(*addresses, len(starts), mdp.num_actions, max_steps)], _PARAMS)
        actions = ActionLayout(heads=(mdp.num_actions,))
        super().__init__(num_envs, (_reset, _observe, _step), params, _STATE, 1, actions)

    def _settable_params(self) -> Sequence[str]:
        return ("max_steps",)

    def picture(self, state: Record) -> Array:
        index = int(state["state"])
        if self.mdp.grid:
            return draw_map(self.mdp.grid, index)
        return draw_caption(self.mdp.state_names[index], f"state {index}, step {state['steps']}")


@intrinsic
def _item(typing_context: Any, address: Any, index: Any, dtype: Any) -> Any:
    """`table[index]` for the table of `dtype` at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = builder.inttoptr(arguments[0], context.get_data_type(dtype.dtype).as_pointer())
        return context.unpack_value(builder, dtype.dtype, builder.gep(table, [arguments[1]]))

    return dtype.dtype(address, index, dtype), generate


@jit
def _span(params: Record, state: int, action: int) -> tuple[int, int]:
    """The range of an action's outcomes, which is empty if it is illegal."""
    pair = state * params.num_actions + action
    return _item(params.offsets, pair, np.int64), _item(params.offsets, pair + 1, np.int64)


@jit
def _draw(outcomes: int, first: int, stop: int, env: Record) -> int:
    """The index of a random outcome in a range."""
    remaining = uniform(env)
    for index in range(first, stop - 1):
        remaining -= _item(outcomes, index, OUTCOME).probability
        if remaining < 0:
            return index
    return stop - 1


@jit
def _reset(params: Record, env: Record) -> None:
    index = _draw(params.starts, 0, params.num_starts, env)
    env.state = _item(params.starts, index, OUTCOME).next_state
    env.steps = 0


@jit
def _observe(params: Record, env: Record, obs: Array, mask: Array) -> None:
    obs[0] = env.state
    for action in range(len(mask)):
        first, stop = _span(params, env.state, action)
        mask[action] = first < stop


@jit
def _step(params: Record, env: Record, action: Array, stats: Array) -> tuple[float, bool, bool]:
    first = stop = 0
    if 0 <= action[0] < params.num_actions:
        first, stop = _span(params, env.state, int(action[0]))
    if first == stop:
        raise ValueError("This action is not legal in the MDP's current state.")
    outcome = _item(params.outcomes, _draw(params.outcomes, first, stop, env), OUTCOME)
    env.state = outcome.next_state
    env.steps += 1
    for k in range(len(stats)):
        stats[k] = _item(params.stats, env.state * len(stats) + k, np.int64)
    return outcome.reward, outcome.ends, env.steps >= params.max_steps and not outcome.ends
