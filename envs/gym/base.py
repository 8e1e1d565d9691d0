"""What the ways of stepping Gymnasium envs share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from rlcore.collect.info import ExtrasReader
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Step
from rlcore.spaces import ActionCodec, ObservationCodec

from .making import AnyEnv

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Stepper(ABC):
    """Steps N envs, and fills `obs` [N, W], `mask` [N, M] and `result` in place."""

    has_filler_steps = False
    needs_last_masks = False  # true if the agent values a cut by the best legal action there

    def __init__(self, count: int, spaces: tuple[Space, Space], info_stats: Sequence[str]) -> None:
        self.count, self.info_stats = count, info_stats
        self.observations = ObservationCodec(spaces[0])
        self.actions = ActionCodec(spaces[1])
        layout = self.observations.layout
        self.obs: Array = np.zeros((count, layout.width), layout.dtype)
        self.mask = np.ones((count, self.actions.layout.mask_width), bool)
        self.extras: dict[str, Array] = {}
        self.result = Step.blank(self.obs, self.mask, len(info_stats), self.extras)
        self._extras_reader: ExtrasReader | None = None

    def read_extras(self, names: Sequence[str]) -> None:
        """From now on, fill `extras` with these keys of each step's `info`."""
        self._extras_reader = ExtrasReader(names, self.count, self.extras)

    @abstractmethod
    def reset(self, seeds: Array) -> None:
        """Start every env, from seeds [N, 4]: its own, its two spaces', and a spare."""

    @abstractmethod
    def step(self, actions: Array, active: Array | None) -> None: ...

    @abstractmethod
    def watch(self) -> None:
        """From now on, refuse observations that their declared dtype would destroy."""

    @abstractmethod
    def set_attr(self, name: str, value: Any) -> None: ...

    @abstractmethod
    def get_attr(self, name: str) -> list[Any]: ...

    @abstractmethod
    def render(self) -> Any: ...

    def render_ending(self) -> Array | None:
        return None

    @abstractmethod
    def close(self) -> None: ...

    def statistics(self, info: dict[str, Any]) -> list[float]:
        """The values of `info_stats` in an episode's last `info`."""
        for key in self.info_stats:
            if key not in info:
                raise RlcoreError(
                    f"env.info_stats has {key}, but an episode's last info has {list(info)}."
                )
        return [number(info[key], f"info[{key!r}]") for key in self.info_stats]


def number(value: Any, name: str) -> float:
    try:
        found = float(value.item() if hasattr(value, "item") else np.asarray(value).item())
    except (TypeError, ValueError, RuntimeError):
        raise RlcoreError(f"{name} should be one number, not {value!r:.80}.") from None
    if not abs(found) <= LARGEST_FLOAT32:
        raise RlcoreError(f"{name} is {'NaN' if math.isnan(found) else found}.")
    return found


def step_answer(answer: object) -> tuple[Any, Any, Any, Any, Any]:
    if not (isinstance(answer, tuple | list) and len(answer) == 5 and hasattr(answer[4], "keys")):
        form = "(obs, reward, terminated, truncated, info)"
        raise RlcoreError(f"step() should return {form}, with a dict as info.")
    return tuple(answer)


def checked_reset(env: AnyEnv, **arguments: Any) -> tuple[Any, dict[str, Any]]:
    try:
        answer = env.reset(**arguments)
    except TypeError as error:
        if "reset() got an unexpected keyword argument" not in str(error):
            raise
        raise RlcoreError(f"{error}. Define reset(self, *, seed=None, options=None).") from None
    if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], dict)):
        raise RlcoreError("reset() should return (obs, info), with a dict as info.")
    return answer
