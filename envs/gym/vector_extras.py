"""Reads `env.extras` from the batched `info` of a vector env."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from rlcore.collect.info import ExtrasReader, as_numbers, missing_key
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.spaces.leaves import as_array


def read_batch(reader: ExtrasReader, rows: Array, info: Mapping[str, Any]) -> None:
    """Take the values of the envs where `rows` [N] is true."""
    if not rows.any():
        return
    for name in reader.names:
        # Gymnasium fills in zeros for the envs that gave no value, and says which under `_key`.
        lacking = rows & ~_given(info, name, len(rows))
        if lacking.any():
            env = lacking.argmax()
            keys = [key for key in info if key[:1] != "_" and _given(info, key, len(rows))[env]]
            raise missing_key(name, keys)
        values = info[name]
        if isinstance(values, np.ndarray) and values.dtype == object:
            for index in np.flatnonzero(rows).tolist():
                reader.put(name, [index], as_numbers(name, values[index])[None])
            continue
        numbers = as_numbers(name, values)
        if numbers.shape[:1] != rows.shape:
            raise RlcoreError(
                f"env.extras has {name}, but info[{name!r}] has the shape {numbers.shape}. It "
                f"needs a row for each of the {len(rows)} envs."
            )
        reader.put(name, rows, numbers[rows])


def batch_without_loss(env: VectorEnv, names: Sequence[str]) -> None:
    """Have Gymnasium batch these keys in an array that holds every env's value.

    It casts and broadcasts them all to the first env's, so that after one env's cost of 0,
    another's 0.5 would become 0.
    """
    add_info = env._add_info

    def add_whole(batch: dict[str, Any], info: dict[str, Any], index: int) -> dict[str, Any]:
        for name in names:
            if name in info and name in batch:
                batch[name] = _with_room_for(info[name], batch[name])
        return add_info(batch, info, index)

    env._add_info = add_whole  # type: ignore[method-assign, assignment]


def _with_room_for(value: object, batch: Any) -> Any:
    """The batch [N, ...] in a dtype that holds `value` too: that of objects if no other does."""
    if not isinstance(batch, np.ndarray) or batch.dtype == object:
        return batch
    if isinstance(value, int | float | np.number | np.bool_ | np.ndarray):
        array = np.asarray(value)
        if array.shape == batch.shape[1:]:
            return batch.astype(np.promote_types(batch.dtype, array.dtype), copy=False)
    return np.fromiter(batch, object, len(batch))


def _given(info: Mapping[str, Any], name: str, num_envs: int) -> Array:
    """Which envs [N] gave the key."""
    flags = info.get(f"_{name}")
    return np.full(num_envs, name in info) if flags is None else as_array(flags).astype(bool)
