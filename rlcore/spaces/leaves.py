"""Takes nested spaces, and their members, apart and puts them together again."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array

_SUPPORTED = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
# Rows are float32, which holds every integer up to this one.
LARGEST_EXACT = 2**24


class Leaf(NamedTuple):
    """A space that holds no other, and the keys that lead to it."""

    space: Any
    path: tuple[Any, ...]
    name: str  # for messages, such as "observation['goal'][0]"

    def within(self, whole: Any) -> Any:
        """This leaf's part of a member of the whole space, or of a batch, unchecked."""
        for key in self.path:
            whole = whole[key]
        return whole

    def find(self, whole: Any) -> Any:
        """As `within`, with a message if it is not there."""
        try:
            return self.within(whole)
        except (LookupError, TypeError):
            raise RlcoreError(f"{self.name} is missing, though its space has it.") from None

    def pick(self, whole: Any, *batch: int) -> Array:
        """This leaf's part of a member of the whole space, as [*batch, *the leaf's shape]."""
        whole = self.find(whole)
        try:
            value = as_array(whole)
        except ValueError:  # ragged
            value = np.asarray(None)
        if value.dtype.kind not in "fiub":
            raise RlcoreError(f"{self.name} should be a member of {self.space}, not {whole!r:.80}.")
        shape = (*batch, *self.space.shape)
        if value.shape == shape:
            return value
        if value.squeeze().shape != tuple(size for size in shape if size != 1):
            expected = f"a batch of {batch[0]}" if batch else "its space"
            raise RlcoreError(f"{self.name} has shape {value.shape}, but {expected} has {shape}.")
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
        start = np.ravel(getattr(space, "start", 0)).astype(np.int64)
        self.start = np.broadcast_to(start, self.sizes.shape).copy()
        self._has_start = bool(start.any())
        if self.sizes.max(initial=0) > LARGEST_EXACT:
            raise RlcoreError(
                f"{leaf.name} has {self.sizes.max():,} values, over the limit of "
                f"{LARGEST_EXACT:,}. Use a Box for a quantity, or a MultiDiscrete of its parts."
            )

    def indices(self, values: Array) -> Array:
        """Indices [B, heads] for members [B, ...]."""
        indices = values.reshape(len(values), len(self.sizes)) - self.start
        outside = ~((indices >= 0) & (indices < self.sizes) & (np.floor(indices) == indices))
        if outside.any():
            value = values[outside.any(axis=1).argmax()]
            raise RlcoreError(f"{self.leaf.name} is {value}, which is outside {self.leaf.space}.")
        return indices

    def members(self, indices: Array) -> Array:
        """Members [B, ...] for indices [B, heads]."""
        space = self.leaf.space
        values = indices.astype(np.int64) + self.start if self._has_start else indices
        return values.astype(space.dtype).reshape(len(values), *space.shape)


def children(space: Space) -> list[tuple[Any, Space]]:
    """The keys and spaces of a Dict or a Tuple. Any other space has none."""
    if isinstance(space, spaces.Dict):
        return list(space.items())
    return list(enumerate(space)) if isinstance(space, spaces.Tuple) else []


def leaves(space: Space, name: str, path: tuple[Any, ...] = ()) -> Iterator[Leaf]:
    """The leaves in a fixed order. `name` is what messages call a member of `space`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in children(space):
            yield from leaves(part, f"{name}[{key!r}]", (*path, key))
    elif isinstance(space, _SUPPORTED):
        yield Leaf(space, path, name)
    else:
        raise RlcoreError(
            f"The space of {name} is {type(space).__name__}, which is not supported. Use Box, "
            "Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of them."
        )


def without_text(space: Space, name: str = "observation") -> tuple[Space, list[str]]:
    """`space` less the parts that hold text, and their names. The rest keep their keys."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return space, []
    kept: dict[Any, Space] = {}
    dropped = []
    for key, part in children(space):
        if np.dtype(part.dtype).kind in "US":  # Text, and spaces such as MiniGrid's missions
            dropped.append(f"{name}[{key!r}]")
        else:
            kept[key], inside = without_text(part, f"{name}[{key!r}]")
            dropped += inside
    if not dropped:
        return space, []
    if isinstance(space, spaces.Dict):
        return spaces.Dict(list(kept.items())), dropped  # a list keeps its order
    return spaces.Tuple(kept.get(key, spaces.Tuple(())) for key in range(len(space))), dropped


def assemble(space: Space, values: Iterator[Any]) -> Any:
    """The member of `space` whose leaves hold `values`."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(part, values) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(part, values) for part in space)
    return next(values)


def replaced(whole: Any, path: tuple[Any, ...], value: Any) -> Any:
    """A copy of a nested member with `value` at `path`, whether or not anything was there."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(whole, tuple | list) and isinstance(key, int):
        own = replaced(whole[key] if key < len(whole) else None, rest, value)
        return (*whole[:key], own, *whole[key + 1 :])
    parts = dict(whole) if isinstance(whole, Mapping) else {}
    return parts | {key: replaced(parts.get(key), rest, value)}


def lowest(space: Any, *batch: int) -> Array:
    """A stand-in [*batch, *shape] for members of a leaf: zeros, or the first of its categories."""
    return np.full((*batch, *space.shape), getattr(space, "start", 0), space.dtype)


def dotted(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))


def as_array(value: Any) -> Array:
    """As `np.asarray`, and for a tensor on any device too."""
    return value.numpy(force=True) if hasattr(value, "detach") else np.asarray(value)


def require_finite(values: Array, name: str) -> None:
    if np.count_nonzero(np.isfinite(values)) != values.size:
        fault = "NaN" if np.isnan(values).any() else "an infinite value"
        raise RlcoreError(f"{name} holds {fault}.")
