"""Turns each `Sequence` of an observation into padded arrays, with a flag for each slot."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space

from rlcore.errors import RlcoreError
from rlcore.spaces.leaves import Leaf, assemble, children, leaves, lowest, replaced
from rlcore.spaces.notes import noted, notes_of

ITEMS, PRESENT = "items", "present"
DEFAULT_MAX_ITEMS = 64


class Padded(spaces.Dict):
    """Stands for a `Sequence`: its items fill the first of `slots` rows."""

    def __init__(self, sequence: spaces.Sequence, slots: int, name: str) -> None:
        self.sequence, self.slots = sequence, slots
        self.item_leaves = list(leaves(sequence.feature_space, f"an item of {name}"))
        rows = (_with_slots(leaf.space, slots) for leaf in self.item_leaves)
        items = _space_like(sequence.feature_space, rows)
        super().__init__([(ITEMS, items), (PRESENT, spaces.MultiBinary(slots))])
        self._padding = [lowest(leaf.space, slots) for leaf in self.item_leaves]

    def member(self, given: Any, name: str) -> dict[str, Any]:
        """A tuple of items, or the arrays that `stack=True` gives, as a member of this space."""
        if isinstance(given, Mapping) and given.keys() == {ITEMS, PRESENT}:
            return dict(given)  # it is one already, as from an env in PyTorch
        try:
            if self.sequence.stack and not (isinstance(given, list | tuple) and not given):
                count = len(self.item_leaves[0].within(given))
            else:
                count = len(given)
        except (LookupError, TypeError):
            raise RlcoreError(f"{name} should be a sequence, not {given!r:.80}.") from None
        if count > self.slots:
            raise RlcoreError(
                f"{name} has {count:,} items, more than env.max_items={self.slots}. Train with "
                f"env.max_items={count}, or with the most that it can have."
            )
        arrays = []
        for leaf, padding in zip(self.item_leaves, self._padding, strict=True):
            rows = self._rows(leaf, given, count) if count else padding[:0]
            arrays.append(np.concatenate([rows, padding[count:]]))
        items = assemble(self.sequence.feature_space, iter(arrays))
        return {ITEMS: items, PRESENT: np.arange(self.slots) < count}

    def batch(self, given: Any, count: int, name: str) -> dict[str, Any]:
        """As `member`, for the sequence of each of `count` envs."""
        if isinstance(given, Mapping) or len(given) != count:
            raise RlcoreError(f"{name} should hold a sequence for each of {count} envs.")
        members = [self.member(one, name) for one in given]
        stacks = (np.array([leaf.within(one) for one in members]) for leaf in leaves(self, name))
        return assemble(self, stacks)

    def _rows(self, leaf: Leaf, given: Any, count: int) -> np.ndarray:
        if self.sequence.stack:
            return leaf.pick(given, count)
        # Checking each item takes several times as long, so it is left to find what is wrong.
        with contextlib.suppress(LookupError, TypeError, ValueError, RuntimeError):
            rows = np.array([leaf.within(item) for item in given] if leaf.path else given)
            if rows.shape[1:] == leaf.space.shape and rows.dtype.kind in "biuf":
                return rows
        return np.array([leaf.pick(item) for item in given])


class Padding:
    """`space` is the given one with a `Padded` for each `Sequence`."""

    def __init__(self, given: Space) -> None:
        self.sequences: list[Leaf] = []  # each with its `Padded` as the space
        self.space = self._padded(given, DEFAULT_MAX_ITEMS, (), "observation")

    def member(self, obs: Any, *batch: int) -> Any:
        """A member of the given space, or a batch of them, as one of `space`."""
        for leaf in self.sequences:
            given, space = leaf.find(obs), leaf.space
            own = space.batch(given, *batch, leaf.name) if batch else space.member(given, leaf.name)
            obs = replaced(obs, leaf.path, own)
        return obs

    def sequence_around(self, leaf: Leaf) -> Leaf | None:
        """The sequence that a leaf of `space` comes from, if any."""
        return next((one for one in self.sequences if leaf.path[: len(one.path)] == one.path), None)

    def _padded(self, space: Space, slots: int, path: tuple[Any, ...], name: str) -> Space:
        if not has_sequence(space):
            return space
        notes = notes_of(space)
        slots = notes.get("max_items", slots)
        if isinstance(space, spaces.Sequence):
            self.sequences.append(Leaf(Padded(space, slots, name), path, name))
            return self.sequences[-1].space
        parts = [
            (key, self._padded(part, slots, (*path, key), f"{name}[{key!r}]"))
            for key, part in children(space)
        ]
        if isinstance(space, spaces.Tuple):
            return noted(spaces.Tuple(part for _, part in parts), **notes)
        return noted(spaces.Dict(parts), **notes)


def has_sequence(space: Space) -> bool:
    inside = (has_sequence(part) for _, part in children(space))
    return isinstance(space, spaces.Sequence) or any(inside)


def _with_slots(space: Any, slots: int) -> Space:
    if isinstance(space, spaces.MultiDiscrete):  # Gymnasium's own batch of it is a Box
        nvec, start = (np.repeat(x[None], slots, 0) for x in (space.nvec, space.start))
        return spaces.MultiDiscrete(nvec, dtype=space.dtype, start=start)
    return batch_space(space, slots)


def _space_like(space: Space, new_leaves: Iterator[Space]) -> Space:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _space_like(part, new_leaves)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple([_space_like(part, new_leaves) for part in space])
    return next(new_leaves)
