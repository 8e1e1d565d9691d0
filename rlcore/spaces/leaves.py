"""Takes nested spaces, and their members, apart and puts them together again."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array

_SUPPORTED = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Leaf(NamedTuple):
    """A space that holds no other, and the keys that lead to it."""

    space: Any
    path: tuple[Any, ...]
    name: str  # for messages, such as "observation['goal'][0]"

    def pick(self, whole: Any) -> Array:
        """This leaf's part of a member of the whole space, in the leaf's shape."""
        try:
            for key in self.path:
                whole = whole[key]
        except (LookupError, TypeError):
            raise RlcoreError(f"{self.name} is missing, though its space has it.") from None
        try:
            value = np.asarray(whole)
        except ValueError:  # ragged
            value = np.asarray(None)
        if value.dtype.kind not in "fiub":
            raise RlcoreError(f"{self.name} should be a member of {self.space}, not {whole!r:.80}.")
        shape = self.space.shape
        if value.shape == shape:
            return value
        if value.squeeze().shape != tuple(size for size in shape if size != 1):
            raise RlcoreError(f"{self.name} has shape {value.shape}, but its space has {shape}.")
        return value.reshape(shape)


class Choices:
    """A discrete leaf, as a vector of zero-based indices below `sizes`."""

    def __init__(self, leaf: Leaf) -> None:
        self.leaf, space = leaf, leaf.space
        if isinstance(space, spaces.MultiBinary):
            sizes = np.full(space.shape, 2)
        else:
            sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        self.sizes = np.ravel(sizes).astype(np.int64)
        self.start = np.ravel(getattr(space, "start", 0)).astype(np.int64)

    def indices(self, whole: Any) -> Array:
        value = self.leaf.pick(whole)
        indices = value.ravel() - self.start
        if np.count_nonzero(indices % self.sizes // 1 != indices):
            raise RlcoreError(f"{self.leaf.name} is {value}, which is outside {self.leaf.space}.")
        return indices

    def member(self, indices: Array) -> Any:
        space = self.leaf.space
        values = (indices.astype(np.int64) + self.start).astype(space.dtype)
        return values[0] if isinstance(space, spaces.Discrete) else values.reshape(space.shape)


def leaves(space: Space, name: str, path: tuple[Any, ...] = ()) -> Iterator[Leaf]:
    """The leaves in a fixed order. `name` is what messages call a member of `space`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        for key in keys:
            yield from leaves(space[key], f"{name}[{key!r}]", (*path, key))
    elif isinstance(space, _SUPPORTED):
        yield Leaf(space, path, name)
    else:
        raise RlcoreError(
            f"The space of {name} is {type(space).__name__}, which is not supported. Use Box, "
            "Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of them."
        )


def assemble(space: Space, values: Iterator[Any]) -> Any:
    """The member of `space` whose leaves hold `values`."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(part, values) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(part, values) for part in space)
    return next(values)


def require_finite(values: Array, name: str) -> None:
    if np.count_nonzero(np.isfinite(values)) != values.size:
        fault = "NaN" if np.isnan(values).any() else "an infinite value"
        raise RlcoreError(f"{name} holds {fault}.")
