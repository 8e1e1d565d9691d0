"""Finds an env's legal actions, whichever convention it follows."""

import contextlib
import copy
import functools
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from rlcore.interfaces import Array
from rlcore.spaces import MASK_KEY, ActionCodec
from rlcore.spaces.masks import each_mask

from .base import checked_reset
from .making import AnyEnv, layers

MASK_METHOD = "action_masks"


class MaskReader:
    """Reads `action_masks()`, `info["action_mask"]` and the `action_mask` of a Dict observation.

    An action is legal if all that are present allow it, so a wrapper may forbid more in any one.
    """

    def __init__(self, env: gymnasium.Env, actions: ActionCodec) -> None:
        self._actions, self._shape = actions, (actions.layout.mask_width,)
        self._in_observation, self._tap, self._method = False, None, _mask_method(env)
        stack = layers(env)

        # A wrapper that flattens or stacks observations hides the mask, so read it underneath.
        carriers = [layer for layer in stack if mask_space(layer.observation_space) is not None]
        sizes = (actions.layout.mask_width, actions.layout.width)
        fitting = [c for c in carriers if spaces.flatdim(mask_space(c.observation_space)) in sizes]
        if carriers:
            depth = stack.index((fitting or carriers)[0])
            self._in_observation = depth == 0
            if depth:
                stack[depth - 1].env = self._tap = _Tap(stack[depth])
        self.always = bool(carriers or self._method)  # otherwise only `info` may bring a mask

    def read(self, obs: Any, info: dict[str, Any]) -> Array | None:
        """The unchecked flags [M] that go with `obs` and `info`, or None if there are none."""
        flags = self._combined(None, info[MASK_KEY]) if MASK_KEY in info else None
        if self._in_observation:
            flags = self._combined(flags, obs[MASK_KEY])
        elif self._tap is not None:
            flags = self._combined(flags, self._tap.tapped_mask)
        if self._method is not None:
            flags = self._combined(flags, self._method())
        return flags

    def _combined(self, flags: Array | None, mask: Any) -> Array | None:
        if mask is None:
            return flags
        flat = type(mask) is np.ndarray and mask.shape == self._shape and mask.dtype.kind in "biuf"
        if not flat:
            mask = self._actions.mask_flags(mask)
        return mask if flags is None else flags * mask


def first_masks(env: AnyEnv) -> list[Any]:
    """A mask of one copy from each place that has one, to show their shapes. It resets the env."""
    is_vector = isinstance(env, VectorEnv)
    attribute = "single_observation_space" if is_vector else "observation_space"
    declared = (mask_space(getattr(layer, attribute)) for layer in layers(env))
    masks = [copy.deepcopy(space).sample() for space in declared if space is not None]
    info = checked_reset(env, seed=0)[1]
    if isinstance(env, VectorEnv):
        method = vector_mask_method(env)
        batches = info.get(MASK_KEY), method() if method else None
        with contextlib.suppress(TypeError, ValueError):  # stepping will say what is wrong
            masks += [each_mask(batch, env.num_envs)[0] for batch in batches]
        return masks
    method = _mask_method(env)
    return [*masks, info.get(MASK_KEY), method() if method else None]


def _mask_method(env: gymnasium.Env) -> Callable[[], Any] | None:
    if not env.has_wrapper_attr(MASK_METHOD):
        return None
    method = env.get_wrapper_attr(MASK_METHOD)
    return method if callable(method) else functools.partial(env.get_wrapper_attr, MASK_METHOD)


def vector_mask_method(env: VectorEnv) -> Callable[[], Any] | None:
    """A function that gives every env's mask, if the vector env or the envs in it have one."""
    for layer in layers(env):
        if hasattr(layer, MASK_METHOD):
            method = getattr(layer, MASK_METHOD)
            return method if callable(method) else functools.partial(getattr, layer, MASK_METHOD)
    inner = env.unwrapped
    if not isinstance(inner, SyncVectorEnv | AsyncVectorEnv):
        return None
    each_has_one = all(inner.call("has_wrapper_attr", MASK_METHOD))
    return (lambda: list(inner.call(MASK_METHOD))) if each_has_one else None


def mask_space(space: gymnasium.Space) -> Any:
    return space.spaces.get(MASK_KEY) if isinstance(space, spaces.Dict) else None


class _Tap(gymnasium.ObservationWrapper):
    """Notes the mask of each observation that passes."""

    tapped_mask: Any = None

    def observation(self, observation: Any) -> Any:
        self.tapped_mask = observation.get(MASK_KEY)
        return observation
