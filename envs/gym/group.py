"""Steps some Gymnasium envs, one after another."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from rlcore.collect.attributes import get_from_each, set_on_each
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.spaces import MASK_KEY, ObservationWriter, Structure, without_text

from .audit import DtypeWatch
from .base import LARGEST_FLOAT32, Stepper, checked_reset, number, step_answer
from .making import layers
from .masks import MaskReader

_PLAIN_REWARDS = (float, np.float64, np.float32, int)


class Group(Stepper):
    """The loop over the envs only copies. Checks and conversions are made once, on the batch.

    Of its 2N slots, the first N hold what each env shows and the rest how an episode ended.
    """

    def __init__(
        self, envs: list[gymnasium.Env], info_stats: Sequence[str], structure: Structure
    ) -> None:
        count = len(envs)
        if len({id(env.unwrapped) for env in envs}) < count:
            raise RlcoreError("The factory returned the same env twice; it must make a new one.")
        first, *others = ((without_text(e.observation_space)[0], e.action_space) for e in envs)
        if any(spaces != first for spaces in others):
            raise RlcoreError("Its copies have different spaces.")
        super().__init__(count, structure.noted_on(*first), info_stats)
        self.envs = envs
        self._masks = [MaskReader(env, self.actions) for env in envs]
        self._masked = any(reader.always for reader in self._masks)
        self._rows = np.concatenate([self.obs, self.obs])
        self.obs = self._rows[:count]
        self._writer = ObservationWriter(self.observations, self._rows)
        self._flags = np.ones((2 * count, self.mask.shape[1]), np.float32)
        self._live = np.arange(2 * count) < count
        self._everyone = list(range(count))
        self._watch: DtypeWatch | None = None
        self._filmed = False
        self._ending: Array | None = None

    def reset(self, seeds: Array) -> None:
        for index, (seed, observation_seed, action_seed, _) in enumerate(seeds.tolist()):
            self.envs[index].observation_space.seed(observation_seed)
            self.envs[index].action_space.seed(action_seed)
            self._show(index, index, *checked_reset(self.envs[index], seed=seed))
        self._flush([])

    def step(self, actions: Array, active: Array | None) -> None:
        rewards, terminations, truncations = self.result[:3]
        terminations.fill(False)
        truncations.fill(False)
        indices = self._everyone
        if active is not None:
            rewards.fill(0)
            indices, actions = active.nonzero()[0].tolist(), actions[active]
        envs, put, extras = self.envs, self._writer.put, self._extras_reader
        ended = []
        watch = self._watch if self._watch and self._watch.is_due(len(indices)) else None
        for index, action in zip(indices, self.actions.decode_each(actions), strict=True):
            answer: Any = envs[index].step(action)
            if not (type(answer) is tuple and len(answer) == 5 and type(answer[4]) is dict):
                answer = step_answer(answer)
            obs, reward, terminated, truncated, info = answer
            if not (type(reward) in _PLAIN_REWARDS and abs(reward) <= LARGEST_FLOAT32):
                reward = number(reward, "The reward")
            rewards[index] = reward
            if extras:
                extras.read(index, info)
            if watch:
                watch.see(obs)
            if terminated or truncated:
                terminations[index], truncations[index] = bool(terminated), not terminated
                self._end(index, obs, info, bool(terminated))
                ended.append(index)
            elif self._masked or MASK_KEY in info:
                self._show(index, index, obs, info)
            else:
                put(index, obs)
        self._flush(ended)

    def watch(self) -> None:
        self._watch = DtypeWatch(self.observations)

    def set_attr(self, name: str, value: Any) -> None:
        set_on_each([layers(env) for env in self.envs], name, value)

    def get_attr(self, name: str) -> list[Any]:
        return get_from_each([layers(env) for env in self.envs], name)

    def render(self) -> Any:
        self._filmed = True
        return self.envs[0].render()

    def render_ending(self) -> Array | None:
        return self._ending

    def close(self) -> None:
        while self.envs:
            self.envs.pop().close()

    def _end(self, index: int, obs: Any, info: dict[str, Any], terminated: bool) -> None:
        # This copies, so the env is free to reuse its buffer in the reset below.
        slot = self.count + index
        if terminated:
            self._writer.put(slot, obs)
            self._flags[slot] = 1
        else:
            self._show(index, slot, obs, info)
        if self.info_stats:
            self.result.stats[index] = self.statistics(info)
        if self._filmed and index == 0:
            self._ending = np.array(self.render())
        self._show(index, index, *checked_reset(self.envs[index], seed=None))

    def _show(self, index: int, slot: int, obs: Any, info: dict[str, Any]) -> None:
        self._writer.put(slot, obs)
        if self._masked or MASK_KEY in info:
            self._masked = True
            flags = self._masks[index].read(obs, info)
            self._flags[slot] = 1 if flags is None else flags

    def _flush(self, ended: list[int]) -> None:
        count, next_obs, next_mask = self.count, self.result.next_obs, self.result.next_mask
        self._writer.flush()
        next_obs[...] = self.obs
        for index in ended:
            next_obs[index] = self._rows[count + index]
        if self._masked:
            legal = self.actions.legal(self._flags, self._live)
            self.mask[...] = next_mask[...] = legal[:count]
            for index in ended:
                next_mask[index] = legal[count + index]
