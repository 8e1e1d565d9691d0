"""Any built-in env as a Gymnasium env, for other libraries and for trying things by hand."""

import os
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, State
from rlcore.spaces import ActionCodec

from .builtin import make_env


class JoinedMaskActions(gymnasium.spaces.MultiDiscrete):
    """`sample` also takes the heads' masks joined end to end, as `info["action_mask"]` has them."""

    def sample(self, mask: Any = None, probability: Any = None) -> Array:
        if isinstance(mask, np.ndarray):
            mask = tuple(np.split(mask.astype(np.int8), np.cumsum(self.nvec)[:-1]))
        return super().sample(mask, probability)


class GymnasiumForm(gymnasium.Env):
    """One copy of the env of `configs/env/<config_name>.yaml`; `keys` change that file's values.

    The last `info` of an episode has the env's statistics. A rate, such as `win_rate`, is a flag
    for a single episode, and so appears as the bool `win`.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, config_name: str, render_mode: str | None = None, **keys: Any) -> None:
        check_render_mode(render_mode)
        keys = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in keys.items()}
        self._arguments = {"config_name": config_name, "render_mode": render_mode, **keys}
        self.batch = make_env(config_name, 1, **keys)
        self.observation_space = self.batch.observation_space
        self.action_space = self.batch.action_space
        if isinstance(self.action_space, gymnasium.spaces.MultiDiscrete):
            self.action_space = JoinedMaskActions(self.action_space.nvec)
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": self.batch.frames_per_second}
        self._actions = ActionCodec(self.action_space)
        self._running = False
        if self.batch.mdp is not None:
            self.P = self.batch.mdp.to_gymnasium_table()
            self.initial_state_distrib = self.batch.mdp.start

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.batch.reset(int(self.np_random.integers(2**63)))
        self._running = True
        info = {"action_mask": self.action_masks().astype("int8")}
        return self._observation(self.batch.obs[0]), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise ResetNeeded("No episode is under way: call reset() before step().")
        step = self.batch.step(self._actions.encode(action))
        terminated, truncated = bool(step.terminated[0]), bool(step.truncated[0])
        obs = self._observation(step.next_obs[0])
        info: dict[str, Any] = {"action_mask": step.next_mask[0].astype("int8")}
        info |= {name: float(values[0]) for name, values in step.extras.items()}
        if terminated or truncated:
            self._running = False
            info |= stats_info(self.batch.stat_names, step.stats[0])
            # The batch has begun another episode, which `render` must not show.
            self.batch.states[:] = self.batch.endings
        return obs, float(step.reward[0]), terminated, truncated, info

    def action_masks(self) -> Array:
        """Bool [M], the heads' masks joined end to end. `info` has it as int8, for `sample`."""
        return self.batch.mask[0].copy()

    def render(self) -> Any:
        return self.batch.render() if self.render_mode else None

    def state_dict(self) -> State:
        """The whole state, random generators included."""
        return {
            "batch": self.batch.state_dict(),
            "running": self._running,
            "np_random": self.np_random.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        self.batch.load_state_dict(state["batch"])
        self._running = state["running"]
        self.np_random.bit_generator.state = state["np_random"]

    # A compiled env holds addresses, so copies and pickles are built afresh around its state.
    def __getstate__(self) -> tuple[dict[str, Any], State, Any]:
        return self._arguments, self.state_dict(), self.spec

    def __setstate__(self, saved: tuple[dict[str, Any], State, Any]) -> None:
        arguments, state, self.spec = saved
        GymnasiumForm.__init__(self, **arguments)
        self.load_state_dict(state)

    def _observation(self, row: Array) -> Any:
        discrete = isinstance(self.observation_space, gymnasium.spaces.Discrete)
        return int(row[0]) if discrete else row.copy()


def stats_info(names: tuple[str, ...], stats: Array) -> dict[str, Any]:
    """One episode's statistics [K] as entries of `info`."""
    return {
        name.removesuffix("_rate"): bool(value) if name.endswith("_rate") else float(value)
        for name, value in zip(names, stats, strict=True)
    }


def check_render_mode(render_mode: str | None) -> None:
    if render_mode not in (None, "rgb_array"):
        raise RlcoreError(
            f"render_mode={render_mode!r} is not offered. Use 'rgb_array', which "
            "gymnasium.wrappers.HumanRendering can show in a window."
        )
