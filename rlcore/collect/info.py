"""Reads the keys that `env.extras` names from the `info` of each step."""

from collections.abc import Mapping, Sequence

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.spaces.leaves import LARGEST_EXACT, as_array

_PLAIN_NUMBERS = (float, int, bool, np.float32, np.float64, np.bool_)


class ExtrasReader:
    """Fills `arrays` with a float32 array [N, ...] for each name, shaped as its first value is.

    A step without one of the keys is refused: no stand-in, not even zero, is right for every use.
    """

    def __init__(self, names: Sequence[str], num_envs: int, arrays: dict[str, Array]) -> None:
        self.names, self._num_envs, self._arrays = names, num_envs, arrays

    def read(self, index: int, info: Mapping[str, object]) -> None:
        """Take env `index`'s values from its own `info`."""
        for name in self.names:
            if name not in info:
                raise missing_key(name, list(info))
            value = info[name]
            array = self._arrays.get(name)
            is_plain = type(value) in _PLAIN_NUMBERS and abs(value) <= LARGEST_EXACT  # type: ignore[arg-type]
            if is_plain and array is not None and array.ndim == 1:
                array[index] = value
            else:
                self.put(name, [index], as_numbers(name, value)[None])

    def put(self, name: str, rows: slice | Sequence[int] | Array, values: Array) -> None:
        """Store `values` [len(rows), ...] for those envs."""
        if name not in self._arrays:
            self._arrays[name] = np.zeros((self._num_envs, *values.shape[1:]), np.float32)
        array = self._arrays[name]
        if values.shape[1:] != array.shape[1:]:
            raise RlcoreError(
                f"env.extras has {name}, but the shape of info[{name!r}] changed from "
                f"{array.shape[1:]} to {values.shape[1:]}. It must be the same at every step."
            )
        array[rows] = _as_float32(name, values)


def missing_key(name: str, keys: list[str]) -> RlcoreError:
    return RlcoreError(
        f"env.extras has {name}, but a step's info has the keys {keys}. Every step must give it, "
        "so give 0 where it does not apply."
    )


def as_numbers(name: str, value: object) -> Array:
    try:
        numbers = as_array(value)
    except ValueError:  # ragged
        numbers = np.asarray(None)
    if numbers.dtype.kind not in "biuf":
        shown = " ".join(repr(value).split())
        raise RlcoreError(
            f"env.extras has {name}, but info[{name!r}] is {shown:.80}. It should be a number, a "
            "bool, or an array of them."
        )
    return numbers


def _as_float32(name: str, values: Array) -> Array:
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    if not np.isfinite(rounded).all():
        raise RlcoreError(
            f"env.extras has {name}, but info[{name!r}] holds {values[~np.isfinite(rounded)][0]}, "
            "which is no finite float32."
        )
    if values.dtype.kind in "iu" and (rounded != values).any():
        raise RlcoreError(
            f"env.extras has {name}, but info[{name!r}] holds {values[rounded != values][0]}, "
            "which float32 would round. If that does no harm, give it as a float."
        )
    return rounded
