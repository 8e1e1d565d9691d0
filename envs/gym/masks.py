"""Finds an env's legal actions, whichever convention it follows."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlcore.interfaces import Array
from rlcore.spaces import MASK_KEY, ActionCodec


class MaskReader:
    """Reads `action_masks()`, `info["action_mask"]` and the `action_mask` of a Dict observation.

    An action is legal if all that are present allow it, so a wrapper may forbid more in any one.
    """

    def __init__(self, env: gymnasium.Env, actions: ActionCodec) -> None:
        self._actions = actions
        self._has_method = env.has_wrapper_attr("action_masks")
        self._layers = _layers(env)
        self._in_observation, self._tap = False, None

        # A wrapper that flattens or stacks observations hides the mask, so read it underneath.
        carriers = [layer for layer in self._layers if _mask_space(layer) is not None]
        sizes = (actions.layout.mask_width, actions.layout.width)
        fitting = [layer for layer in carriers if spaces.flatdim(_mask_space(layer)) in sizes]
        if carriers:
            depth = self._layers.index((fitting or carriers)[0])
            self._in_observation = depth == 0
            if depth:
                self._layers[depth - 1].env = self._tap = _Tap(self._layers[depth])

    def read(self, obs: Any, info: dict[str, Any], live: bool) -> Array | None:
        """The mask [M] that goes with `obs` and `info`, or None if there is none."""
        found = [info[MASK_KEY]] if MASK_KEY in info else []
        if self._in_observation:
            found.append(obs[MASK_KEY])
        elif self._tap is not None:
            found.append(self._tap.mask)
        if self._has_method:
            method = self._layers[0].get_wrapper_attr("action_masks")
            found.append(method() if callable(method) else method)
        if not found:
            return None
        masks = [self._actions.encode_mask(mask, live) for mask in found]
        if len(masks) == 1:
            return masks[0]
        return self._actions.encode_mask(np.logical_and.reduce(masks), live)


def _layers(env: gymnasium.Env) -> list[Any]:
    """An env's wrappers from the outside in, then the env itself."""
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _mask_space(env: gymnasium.Env) -> Any:
    space = env.observation_space
    return space.spaces.get(MASK_KEY) if isinstance(space, spaces.Dict) else None


class _Tap(gymnasium.ObservationWrapper):
    """Notes the mask of each observation that passes."""

    mask: Any = None

    def observation(self, observation: Any) -> Any:
        self.mask = observation.get(MASK_KEY)
        return observation
