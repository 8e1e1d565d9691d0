"""Steps a Gymnasium `VectorEnv`, whichever way it starts its next episodes."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from rlcore.collect.attributes import get_from_each, owner_of, set_on_each
from rlcore.collect.info import ExtrasReader
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, no_such_attribute
from rlcore.spaces import MASK_KEY, ActionCodec, ObservationWriter, Structure, without_text
from rlcore.spaces.leaves import as_array

from .audit import DtypeWatch
from .autoreset import (
    SET_THE_MODE,
    Suspicion,
    declared_mode,
    final_info,
    final_observations,
    reset_leaves_autoreset_pending,
    same_rows,
)
from .base import LARGEST_FLOAT32, Stepper, checked_reset, number, step_answer
from .batches import Info, device_of, info_of, on_device, row_of
from .making import layers
from .masks import MaskReader, mask_space, vector_mask_method
from .vector_extras import batch_without_loss, read_batch

_OVERWRITTEN = (
    "Its final_obs is always the next episode's first observation, as when an env reuses one "
    "array. Return a copy, or use another autoreset_mode than same-step."
)
_ALREADY_RESET = (
    "Its episodes end on the observation that a reset gives, so it does not follow next-step "
    f"autoreset. {SET_THE_MODE}"
)


class VectorStepper(Stepper):
    """A vector env cannot leave some of its envs standing, which has two consequences.

    Under next-step autoreset, the step after an ending is reported as a filler. And an inactive env
    plays on unseen, so all are reset together when the last active one ends its episode.

    An env that declares no mode is taken as same-step if it gives final observations. Otherwise it
    is taken as next-step, and held to that.
    """

    def __init__(self, env: VectorEnv, info_stats: Sequence[str], structure: Structure) -> None:
        if getattr(env.unwrapped, "_stepped_by_rlcore", False):  # as by `lambda: envs`
            raise RlcoreError("The factory returned the same env twice; it must make a new one.")
        env.unwrapped._stepped_by_rlcore = True  # type: ignore[attr-defined]
        spaces = structure.noted_on(
            without_text(env.single_observation_space)[0], env.single_action_space
        )
        super().__init__(int(env.num_envs), spaces, info_stats)
        self.env = env
        self._declared = declared_mode(env)
        self._mode = self._declared or AutoresetMode.NEXT_STEP
        self._overwritten: Suspicion | None = None
        self._already_reset = None if self._declared else Suspicion(_ALREADY_RESET)
        self.has_filler_steps = self._mode == AutoresetMode.NEXT_STEP and self.count > 1
        if self._mode == AutoresetMode.SAME_STEP and isinstance(env.unwrapped, SyncVectorEnv):
            env.unwrapped.envs[:] = [_KeepEnding(one, self.actions) for one in env.unwrapped.envs]
        elif self._mode == AutoresetMode.SAME_STEP and isinstance(env.unwrapped, AsyncVectorEnv):
            self._overwritten = Suspicion(_OVERWRITTEN)
        self._writer = ObservationWriter(self.observations, self.obs)
        self._in_observation = mask_space(self.observations.space) is not None
        self._mask_method = vector_mask_method(env)
        self._masked = False
        self._filler = np.zeros(self.count, bool)  # whose next step only resets
        self._first_obs = self.obs.copy()  # of the last reset of all envs
        self._has_ended = np.zeros(self.count, bool)  # since that reset
        self._filler_rng = np.random.default_rng(0)
        self._device = device_of(self.obs)  # of the env's observations, if they are tensors
        self._watch: DtypeWatch | None = None

    def reset(self, seeds: Array) -> None:
        self._restart_all(seed=int(seeds[0, 0]) >> 1)  # halved, as its envs count on from it

    def step(self, actions: Array, active: Array | None) -> None:
        reward, terminated, truncated, next_obs, next_mask = self.result[:5]
        if active is not None and active.all():
            active = None
        if active is not None:
            actions = np.where(active[:, None], actions, self._some_legal_actions())
        suspicion = self._overwritten or self._already_reset
        before = self.obs.copy() if suspicion and not suspicion.cleared else None

        obs, info = self._advance(actions)
        ended = terminated | truncated
        any_ended = np.count_nonzero(ended) > 0
        if any_ended and not self._declared and final_observations(info) is not None:
            self._mode, self._already_reset = AutoresetMode.SAME_STEP, None
        same_step = self._mode == AutoresetMode.SAME_STEP
        self._show(obs, info, live=same_step or ~ended)
        next_obs[...], next_mask[...] = self.obs, self.mask
        if self._watch and self._watch.is_due(self.count):
            self._watch.see(obs, self.count)
        if any_ended:
            self._read_endings(ended if active is None else ended & active, info)
            if self._overwritten and before is not None:
                telling = truncated & ~same_rows(before, self.obs)
                self._overwritten.weigh(same_rows(next_obs, self.obs)[telling])
        if self._extras_reader:
            real = ~self._filler if active is None else active & ~self._filler
            self._read_step_extras(self._extras_reader, real, ended, info)

        self._mark_fillers(ended, before)
        if active is not None:
            reward[~active], terminated[~active], truncated[~active] = 0, False, False

        if active is not None and (terminated | truncated)[active].all():
            self._restart_all()
        elif any_ended and self._mode == AutoresetMode.DISABLED:
            self._restart(options={"reset_mask": on_device(ended, self._device)})
        elif any_ended and self._filler.all():  # nobody has a real step to take
            self._take_filler_step()

    def watch(self) -> None:
        self._watch = DtypeWatch(self.observations)

    def read_extras(self, names: Sequence[str]) -> None:
        super().read_extras(names)
        batch_without_loss(self.env.unwrapped, names)

    def set_attr(self, name: str, value: Any) -> None:
        processes = self._processes_with(name)
        if processes is not None:
            processes.call("set_wrapper_attr", name, value)
        else:
            set_on_each(self._layers_with(name), name, value)

    def get_attr(self, name: str) -> list[Any]:
        processes = self._processes_with(name)
        if processes is not None:
            return list(processes.call("get_wrapper_attr", name))
        values = get_from_each(self._layers_with(name), name)
        return values if len(values) == self.count else values * self.count

    def _layers_with(self, name: str) -> list[list[Any]]:
        """Those of each copy, or those of the vector env if it keeps the attribute for all."""
        *wrappers, inner = layers(self.env)
        if isinstance(inner, SyncVectorEnv) and owner_of(wrappers, name) is None:
            return [layers(one) for one in inner.envs]
        return [[*wrappers, inner]]

    def _processes_with(self, name: str) -> AsyncVectorEnv | None:
        """The env that runs the copies in subprocesses, if that is where the attribute lies."""
        *wrappers, inner = layers(self.env)
        if not isinstance(inner, AsyncVectorEnv) or owner_of(wrappers, name) is not None:
            return None
        if not all(inner.call("has_wrapper_attr", name)):
            raise no_such_attribute(name)
        return inner

    def render(self) -> Any:
        pictures = self.env.render()
        return None if pictures is None else pictures[0]

    def close(self) -> None:
        self.env.close()

    def _advance(self, actions: Array) -> tuple[Any, dict[str, Any]]:
        obs, *outcomes, info = step_answer(self.env.step(self._decode(actions)))
        for name, given in zip(("reward", "terminated", "truncated"), outcomes, strict=True):
            values = given if type(given) is np.ndarray else as_array(given)
            if values.size != self.count:
                raise RlcoreError(
                    f"step() gave {values.size} values as {name}, for {self.count} envs."
                )
            if name == "reward" and not np.abs(values).max() <= LARGEST_FLOAT32:
                for value in values.flat:
                    number(value, "The reward")
            getattr(self.result, name)[...] = values.ravel()
        self.result.truncated[self.result.terminated] = False
        return obs, info

    def _mark_fillers(self, ended: Array, before: Array | None) -> None:
        """Report the steps that only reset their env, and note whose next step will."""
        result, filler = self.result, self._filler
        if np.count_nonzero(filler):
            self._require_only_resets(filler, result[:3], before)
            result.reward[filler], result.truncated[filler] = np.nan, True
        if self._mode == AutoresetMode.NEXT_STEP:
            self._filler = ended

    def _take_filler_step(self) -> None:
        """For when the next step of every env only resets it."""
        # An env that does act on them is more likely to be found out if they vary.
        actions = self._some_legal_actions() if self._declared else self._random_legal_actions()
        before = self.obs.copy()
        obs, *outcomes, info = step_answer(self.env.step(self._decode(actions)))
        self._show(obs, info, live=True)
        self._require_only_resets(self._filler, [as_array(x).ravel() for x in outcomes], before)
        self._filler = np.zeros(self.count, bool)

    def _restart_all(self, **arguments: Any) -> None:
        if self._filler.all() and reset_leaves_autoreset_pending(self.env):
            self._take_filler_step()
        pending = self._filler
        if pending.any() and reset_leaves_autoreset_pending(self.env):
            # Those envs are left to reset themselves, in a filler step.
            self._restart(**arguments, options={"reset_mask": ~pending})
            self._filler = pending
        else:
            self._restart(**arguments)
            self._first_obs, self._has_ended[:] = self.obs.copy(), False

    def _restart(self, **arguments: Any) -> None:
        before = self.obs.copy(), self.mask.copy()
        # Gymnasium takes the mask out of the dict, and reports infos for those envs alone.
        which = arguments.get("options", {}).get("reset_mask")
        obs, info = checked_reset(self.env, **arguments)
        self._device = device_of(obs)
        self._filler = np.zeros(self.count, bool)
        self._show(obs, info, live=True if which is None else as_array(which))
        if which is not None:
            others = ~as_array(which)
            self.obs[others], self.mask[others] = before[0][others], before[1][others]

    def _show(self, obs: Any, info: Info, live: Array | bool) -> None:
        self._writer.put_batch(obs)
        self._writer.flush()
        flags = self._info_flags(info)
        if self._in_observation:
            flags = flags * self.actions.batch_flags(obs[MASK_KEY], self.count)
        if self._mask_method:
            flags = flags * self.actions.batch_flags(self._mask_method(), self.count)
        if self._masked or isinstance(flags, np.ndarray):
            self._masked = True
            self.mask[...] = self.actions.legal(np.broadcast_to(flags, self.mask.shape), live)

    def _info_flags(self, info: Info) -> Any:
        """Flags [N, M], or 1. Gymnasium fills in zeros for the envs that gave no mask."""
        if MASK_KEY not in info:
            return 1
        flags = self.actions.batch_flags(info[MASK_KEY], self.count)
        given = info.get(f"_{MASK_KEY}")
        return flags if given is None else np.where(as_array(given)[:, None], flags, 1)

    def _read_endings(self, ended: Array, info: Info) -> None:
        result = self.result
        last_info: Info | None = info
        if self._mode == AutoresetMode.SAME_STEP:
            last_info = final_info(info)
            self._read_final_observations(ended, info, last_info)
        elif final_observations(info) is not None:
            raise RlcoreError(f"It gives final_obs, as under same-step autoreset. {SET_THE_MODE}")
        result.next_mask[result.terminated] = True
        if not self.info_stats:
            return
        if last_info is None:
            raise _no_final_info("env.info_stats")
        for index in ended.nonzero()[0].tolist():
            result.stats[index] = self.statistics(info_of(last_info, index))

    def _read_step_extras(
        self, reader: ExtrasReader, real: Array, ended: Array, info: Info
    ) -> None:
        """`real` [N] are the envs whose step counts."""
        if self._mode != AutoresetMode.SAME_STEP or not ended.any():
            read_batch(reader, real, info)
            return
        last_info = final_info(info)
        if last_info is None:
            raise _no_final_info("env.extras")
        read_batch(reader, real & ~ended, info)
        read_batch(reader, real & ended, last_info)

    def _read_final_observations(self, ended: Array, info: Info, last_info: Info | None) -> None:
        result, observations = self.result, final_observations(info)
        if observations is None:
            if (result.truncated & ended).any():
                raise RlcoreError(
                    'It cut an episode under same-step autoreset without info["final_obs"], '
                    "so the value of what was cut off cannot be estimated."
                )
            return
        if self.needs_last_masks and (result.truncated & ended).any():
            self._require_last_masks(info, last_info)
        flags = np.broadcast_to(self._info_flags(last_info or {}), self.mask.shape)
        for index in ended.nonzero()[0].tolist():
            last = row_of(observations, index)
            self.observations.encode(last, result.next_obs[index])
            if self._masked and result.truncated[index]:
                own = self.actions.mask_flags(self.observations.embedded_mask(last))
                result.next_mask[index] = self.actions.legal((flags[index] * own)[None], False)[0]

    def _require_last_masks(self, info: Info, last_info: Info | None) -> None:
        """After the reset, a method and `info` can only tell of the next episode."""
        shown = self._in_observation or MASK_KEY in (last_info or {})
        hidden = self._mask_method or (MASK_KEY in info and last_info is None)
        if hidden and not shown:
            raise RlcoreError(
                "It cut an episode under same-step autoreset without the last step's mask, so the "
                f'best legal action there is unknown. Put it in info["final_info"]["{MASK_KEY}"] '
                "or in the observation, or use another autoreset_mode."
            )

    def _require_only_resets(
        self, filler: Array, outcomes: Sequence[Array], before: Array | None
    ) -> None:
        """`outcomes` are the step's rewards and its two endings, and `before` is what was shown."""
        reward, terminated, truncated = outcomes
        acted = np.logical_or(terminated, truncated)
        if "autoreset_mode" not in self.env.metadata:  # else a wrapper may have added the reward
            acted |= reward != 0
        if acted[filler].any():
            raise RlcoreError(
                "The step after an ending did more than reset, so it does not follow next-step "
                f"autoreset. {SET_THE_MODE}"
            )
        if self._already_reset and before is not None:
            # A first episode cannot tell, as its observation may simply never have changed.
            telling = filler & self._has_ended & ~same_rows(before, self.obs)
            self._already_reset.weigh(same_rows(before, self._first_obs)[telling])
            self._has_ended |= filler

    def _some_legal_actions(self) -> Array:
        return self._preferred_actions(np.zeros)

    def _random_legal_actions(self) -> Array:
        return self._preferred_actions(self._filler_rng.random)

    def _preferred_actions(self, scores: Callable[[tuple[int, int]], Array]) -> Array:
        """Rows [N, H] with the best legal of scores of some shape. Real values are zero."""
        from rlcore.functional.choices import best_action_rows  # workers do without PyTorch

        layout = self.actions.layout
        rows = np.zeros((self.count, layout.width), np.float32)
        shape = self.count, sum(layout.heads)
        rows[:, : len(layout.heads)] = best_action_rows(layout, scores(shape), self.mask)
        return rows

    def _decode(self, actions: Array) -> Any:
        return on_device(self.actions.decode_batch(actions), self._device)


def _no_final_info(key: str) -> RlcoreError:
    return RlcoreError(
        'It ended an episode under same-step autoreset without info["final_info"], so '
        f"{key} would be read from the next episode. Put them there, or use another "
        "autoreset_mode."
    )


class _KeepEnding(gymnasium.Wrapper):
    """Gymnasium resets an env before it copies the last observation, or asks for the last mask."""

    def __init__(self, env: gymnasium.Env, actions: ActionCodec) -> None:
        super().__init__(env)
        self._masks = MaskReader(env, actions)

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            flags = None if terminated else self._masks.read(obs, info)
            obs = copy.deepcopy(obs)
            info = {key: _kept(value) for key, value in info.items() if key != MASK_KEY}
            if flags is not None:
                info[MASK_KEY] = flags.astype(bool)
        return obs, reward, terminated, truncated, info


def _kept(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray | list) else value
