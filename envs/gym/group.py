"""Steps some Gymnasium envs, one after another, into shared arrays."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Step
from rlcore.spaces import ActionCodec, ObservationCodec

from .masks import MaskReader

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Group:
    """Fills `obs` [N, W], `mask` [N, M] and `result` in place. All envs share their spaces."""

    def __init__(self, envs: list[gymnasium.Env], info_stats: Sequence[str]) -> None:
        first, count = envs[0], len(envs)
        if len({id(env.unwrapped) for env in envs}) < count:
            raise RlcoreError("The factory returned the same env twice; it must make a new one.")
        spaces = first.observation_space, first.action_space
        if any((env.observation_space, env.action_space) != spaces for env in envs[1:]):
            raise RlcoreError("Its copies have different spaces.")
        self._envs, self._info_stats = envs, info_stats
        self._filmed = False
        self._ending: Array | None = None
        self._observations, self._actions = ObservationCodec(spaces[0]), ActionCodec(spaces[1])
        self._masks = [MaskReader(env, self._actions) for env in envs]
        layout = self._observations.layout
        self.obs: Array = np.zeros((count, layout.width), layout.dtype)
        self.mask = np.ones((count, self._actions.layout.mask_width), bool)
        self.result = Step(
            np.zeros(count, np.float32),
            np.zeros(count, bool),
            np.zeros(count, bool),
            self.obs.copy(),
            self.mask.copy(),
            np.zeros((count, len(info_stats)), np.float32),
        )

    def reset(self, seeds: Array) -> None:
        """Start every env, from seeds [N, 3]: its own, and those of its two spaces."""
        for index, (seed, observation_seed, action_seed) in enumerate(seeds.tolist()):
            self._envs[index].observation_space.seed(observation_seed)
            self._envs[index].action_space.seed(action_seed)
            self._restart(index, seed)

    def step(self, actions: Array, active: Array) -> None:
        rewards, terminations, truncations, next_obs, next_mask, stats = self.result
        for outcome in (rewards, terminations, truncations):
            outcome.fill(0)
        for index in active.nonzero()[0].tolist():
            answer = self._envs[index].step(self._actions.decode(actions[index]))
            try:
                obs, reward, terminated, truncated, info = answer
                info.keys()
            except (TypeError, ValueError, AttributeError):
                form = "(obs, reward, terminated, truncated, info)"
                raise RlcoreError(f"step() should return {form}, with a dict as info.") from None
            rewards[index] = _number(reward, "The reward")
            # Encoding copies, so the env is free to reuse its buffer in the reset below.
            row = self._observations.encode(obs, next_obs[index])
            mask = None if terminated else self._masks[index].read(obs, info, live=not truncated)
            next_mask[index] = legal = True if mask is None else mask
            if terminated or truncated:
                terminations[index], truncations[index] = bool(terminated), not terminated
                stats[index] = [_statistic(info, key) for key in self._info_stats]
                if self._filmed and index == 0:
                    self._ending = np.array(self.render())
                self._restart(index, None)
            else:
                self.obs[index], self.mask[index] = row, legal

    def render(self) -> Any:
        self._filmed = True
        try:
            return self._envs[0].render()
        except (NotImplementedError, gymnasium.error.DependencyNotInstalled) as error:
            raise RlcoreError(f"It cannot draw itself: {error!r}") from error

    def render_ending(self) -> Array | None:
        return self._ending

    def close(self) -> None:
        while self._envs:
            self._envs.pop().close()

    def _restart(self, index: int, seed: int | None) -> None:
        try:
            answer = self._envs[index].reset(seed=seed)
        except TypeError as error:
            if "reset() got an unexpected keyword argument" not in str(error):
                raise
            raise RlcoreError(f"{error}. Define reset(self, *, seed=None, options=None).") from None
        if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], dict)):
            raise RlcoreError("reset() should return (obs, info), with a dict as info.")
        self._observations.encode(answer[0], self.obs[index])
        mask = self._masks[index].read(*answer, live=True)
        self.mask[index] = True if mask is None else mask


def _statistic(info: dict[str, Any], key: str) -> float:
    if key not in info:
        raise RlcoreError(f"env.info_stats has {key}, but an episode's last info has {list(info)}.")
    return _number(info[key], f"info[{key!r}]")


def _number(value: Any, name: str) -> float:
    try:
        number = float(value if isinstance(value, float | int) else np.asarray(value).item())
    except (TypeError, ValueError):
        raise RlcoreError(f"{name} should be one number, not {value!r:.80}.") from None
    if not abs(number) <= _LARGEST_FLOAT32:
        raise RlcoreError(f"{name} is {'NaN' if math.isnan(number) else number}.")
    return number
