"""Turns the three compiled functions of `rlcore.native.kernel` into a batched env."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout, Array, BatchEnv, EnvKernel, Record, State, Step
from rlcore.native.jit import jit
from rlcore.native.kernel import advance, make_kernel, restart
from rlcore.native.random import streams


class CompiledEnv(BatchEnv):
    """`params` is a record array [1]; `state_dtype` is a record with a uint64 field `rng`.

    To supply extras, set `kernel_extras` to their names before this constructor runs. The step
    function then writes one number for each into `stats`, after the statistics, at every step.
    """

    max_evaluation_envs = 250
    # A field of the state that only counts up to a time limit. What-if values play on past it.
    clock: str | None = None

    def __init__(
        self,
        num_envs: int,
        functions: tuple[Dispatcher, Dispatcher, Dispatcher],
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
        statistics = len(self.stat_names)
        written = Step.blank(self.obs, self.mask, statistics + len(self.kernel_extras))
        extras = dict(zip(self.kernel_extras, written.stats.T[statistics:], strict=True))
        self._written = written[:6]
        self._result = written._replace(stats=written.stats[:, :statistics], extras=extras)

    def reset(self, seed: int) -> None:
        self.states["rng"] = streams(seed, self.num_envs)["rng"]
        _restart_all(self._kernel, self.obs, self.mask)

    def step(self, actions: Array, active: Array | None = None) -> Step:
        actions = np.ascontiguousarray(actions, np.float32).reshape(self._action_shape)
        active = self._everyone if active is None else active
        _advance_all(self._kernel, actions, active, self._written, self.obs, self.mask)
        return self._result

    def set_attr(self, name: str, value: Any) -> None:
        """Set a field of `params`, since compiled code reads nothing else."""
        self._require_settable(name)
        field = self.params[name]
        try:
            np.copyto(field, value, casting="same_kind")
        except (TypeError, ValueError):
            raise RlcoreError(
                f"{self.name}: Its {name} is {field.dtype} {field.shape[1:]}, and so cannot be "
                f"set to {value!r:.80}."
            ) from None

    def get_attr(self, name: str) -> list[Any]:
        self._require_settable(name)
        return self.params[name].tolist() * self.num_envs

    def _settable_params(self) -> Sequence[str]:
        return self.params.dtype.names or ()

    def _require_settable(self, name: str) -> None:
        if name not in self._settable_params():
            raise RlcoreError(
                f"{self.name} is compiled, and has no attribute {name!r} to set or get. It has "
                f"{list(self._settable_params())}."
            )

    def arrays(self) -> dict[str, Array]:
        clock = {"clock": self.states[self.clock]} if self.clock else {}
        return {"states": self.states, "obs": self.obs, "mask": self.mask} | clock

    def record(self, ended: bool = False) -> Record:
        return (self.endings if ended else self.states)[0].copy()

    def render(self) -> Array:
        return self.picture(self.states[0])

    def render_ending(self) -> Array:
        return self.picture(self.endings[0])

    def picture(self, state: Record) -> Array:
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
def _restart_all(kernel: EnvKernel, obs: Array, mask: Array) -> None:
    for n in range(len(obs)):
        restart(kernel, n, obs[n], mask[n])


@jit
def _advance_all(
    kernel: EnvKernel,
    actions: Array,
    active: Array,
    out: tuple[Array, ...],
    obs: Array,
    mask: Array,
) -> None:
    reward, terminated, truncated, next_obs, next_mask, stats = out
    for n in range(len(obs)):
        outcome = (0.0, False, False)
        if active[n]:
            after = next_obs[n], next_mask[n], stats[n]
            outcome = advance(kernel, n, actions[n], *after, obs[n], mask[n])
        reward[n], terminated[n], truncated[n] = outcome
