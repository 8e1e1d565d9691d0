"""How a vector env starts its next episodes, and whether it does so as it says."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, VectorEnv

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array

from .batches import Info, batched_info

SET_THE_MODE = 'Set its metadata["autoreset_mode"] to the AutoresetMode that it follows.'
_ENDINGS_TO_BE_SURE = 20


def declared_mode(env: VectorEnv) -> AutoresetMode | None:
    # Envs of one class share their `metadata`, so the last one built may have changed it.
    mode = getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode"))
    return None if mode is None else AutoresetMode(mode)


def final_observations(info: Info) -> Any:
    """What same-step autoreset leaves in `info`, under its name since Gymnasium 1.0 or before."""
    return info.get("final_obs", info.get("final_observation"))


def final_info(info: Info) -> Info | None:
    """The batched info of the episodes that ended, or None. It may come as a dict for each env."""
    found = info.get("final_info")
    return found if found is None or isinstance(found, Mapping) else batched_info(found)


def reset_leaves_autoreset_pending(env: VectorEnv) -> bool:
    """Without shared memory, Gymnasium's workers autoreset after an ending even if reset first."""
    return isinstance(env.unwrapped, AsyncVectorEnv) and not env.unwrapped.shared_memory


class Suspicion:
    """Refuses an env once many of its endings have shown a fault, and none has cleared it."""

    def __init__(self, message: str) -> None:
        self._message, self._endings = message, 0
        self.cleared = False

    def weigh(self, faulty: Array) -> None:
        """`faulty` has a flag for each ending that can tell."""
        self._endings += len(faulty)
        self.cleared = self.cleared or not faulty.all()
        if not self.cleared and self._endings >= _ENDINGS_TO_BE_SURE:
            raise RlcoreError(self._message)


def same_rows(first: Array, second: Array) -> Array:
    return np.all(first == second, axis=1)
