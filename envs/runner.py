"""Turns the three compiled functions of `rlcore.native.kernel` into a batched env."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from rlcore.interfaces import ActionLayout, Array, BatchEnv, Kernel, State, Step
from rlcore.native.jit import jit
from rlcore.native.kernel import advance, make_kernel, restart
from rlcore.native.random import streams


class CompiledEnv(BatchEnv):
    """`params` is a record array [1]; `state_dtype` is a record with a uint64 field `rng`."""

    max_evaluation_envs = 250
    # A field of the state that only counts up to a time limit. What-if values play on past it.
    clock: str | None = None
    # Each head's name and the names of its choices, where the env has them.
    head_names: Mapping[str, Sequence[str]] = MappingProxyType({})

    def __init__(
        self,
        num_envs: int,
        functions: tuple[Any, Any, Any],
        params: Array,
        state_dtype: np.dtype,
        obs_width: int,
        actions: ActionLayout,
    ) -> None:
        self.num_envs = num_envs
        self.params = params
        self.states = np.zeros(num_envs, state_dtype)
        self._kernel = make_kernel(*functions, params, self.states)
        self.endings = self._kernel.endings.view(state_dtype)[:, 0]
        if type(self).step is CompiledEnv.step:  # compiled rollouts would bypass an override
            self.kernel = self._kernel
        self.obs = np.zeros((num_envs, obs_width), np.float32)
        self.mask = np.ones((num_envs, actions.mask_width), bool)
        self._action_shape = (num_envs, actions.width)
        self._everyone = np.ones(num_envs, bool)
        self._result = Step.blank(self.obs, self.mask, len(self.stat_names))

    def reset(self, seed: int) -> None:
        self.states["rng"] = streams(seed, self.num_envs)["rng"]
        _restart_all(self._kernel, self.obs, self.mask)

    def step(self, actions: Array, active: Array | None = None) -> Step:
        actions = np.ascontiguousarray(actions, np.float32).reshape(self._action_shape)
        active = self._everyone if active is None else active
        _advance_all(self._kernel, actions, active, self._result, self.obs, self.mask)
        return self._result

    def render(self) -> Array:
        return self.picture(self.states[0])

    def render_ending(self) -> Array:
        return self.picture(self.endings[0])

    def picture(self, state: Any) -> Array:
        """One state's record, drawn as [height, width, 3] uint8."""
        raise NotImplementedError

    def state_dict(self) -> State:
        return {name: array.copy() for name, array in self._memory().items()}

    def load_state_dict(self, state: State) -> None:
        for name, array in self._memory().items():
            array[...] = state[name]

    def _memory(self) -> dict[str, Array]:
        return {"states": self._kernel.states, "obs": self.obs, "mask": self.mask}


@jit
def _restart_all(kernel: Kernel, obs: Array, mask: Array) -> None:
    for n in range(len(obs)):
        restart(kernel, n, obs[n], mask[n])


@jit
def _advance_all(
    kernel: Kernel, actions: Array, active: Array, out: Step, obs: Array, mask: Array
) -> None:
    for n in range(len(obs)):
        outcome = (0.0, False, False)
        if active[n]:
            after = out.next_obs[n], out.next_mask[n], out.stats[n]
            outcome = advance(kernel, n, actions[n], *after, obs[n], mask[n])
        out.reward[n], out.terminated[n], out.truncated[n] = outcome
