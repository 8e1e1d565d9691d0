"""Where each part of an observation, an action or a mask lies in its flat row."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

NUMBERS = ("numbers", "flags")  # the kinds of part that are a row's `numbers`


@dataclass(frozen=True)
class ImageLayout:
    """One image of an observation, channels first. `low..high` are its declared bounds."""

    shape: tuple[int, int, int]
    dtype: str  # "uint8" or "float32"
    low: float
    high: float
    may_be_table: bool = False  # of unlike numbers, so that each needs a scale of its own

    @property
    def scales(self) -> tuple[int, int, int]:
        """The shape of the ranges by which it is scaled to 0..1."""
        return self.shape if self.may_be_table else (self.shape[0], 1, 1)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class BoardLayout:
    """Planes that are too small to be an image, and so lie among the numbers from `start` on."""

    start: int
    shape: tuple[int, ...]  # as the env gives them
    axes: tuple[int, ...]  # the transposition to channels, height, width


@dataclass(frozen=True)
class Part:
    """One key of an observation, as a network gets it."""

    key: Any  # dotted if it is nested, and "obs" for an observation that has no keys
    kind: Literal["numbers", "flags", "one_hot", "image"]
    shape: tuple[int, ...]
    start: int = 0  # its first feature or, for an image, its place among the images
    categories: tuple[int, ...] = ()  # what a one-hot part is made of
    role: int | None = None  # in a game, that of the seats which see it, unless all do
    critic_only: bool = False
    present: Any = None  # if it has a row for each unit: the key of the part that says which exist
    present_column: int | None = None  # in the part that says so, if that holds more than flags

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    def of(self, features: Tensor) -> Tensor:
        """[B, *shape] from features [B, F]."""
        own = features[:, self.start : self.stop]
        return own.unflatten(1, self.shape) if self.shape else own.squeeze(1)

    def is_named_by(self, key: str) -> bool:
        """By its own key, or by that of a `Dict` around it."""
        return f"{self.key}.".startswith(f"{key}.")


@dataclass(frozen=True)
class UnitList:
    """Parts with a row for each of some slots. Which slot a unit is in means nothing."""

    members: tuple[Part, ...]
    presence: Part

    @property
    def slots(self) -> int:
        return self.presence.shape[0]

    @property
    def width(self) -> int:
        """The features of one unit."""
        return sum(math.prod(part.shape[1:]) for part in self.members)

    @property
    def name(self) -> str:
        return str(self.members[0].key)

    def present(self, features: Tensor) -> Tensor:
        """Which slots hold a unit, [B, slots] bool. It takes NumPy's arrays too."""
        part = self.presence
        first, stride = part.start + (part.present_column or 0), math.prod(part.shape[1:])
        return features[:, first : part.stop : stride] != 0


@dataclass(frozen=True)
class ObservationLayout:
    """How any observation lies in one flat row.

    A row is float32: `numbers` real values, then one index for each of `categories`. If `precise`,
    there follows for each number what float32 rounded away from it. With images, the row is uint8
    instead: the bytes of those float32 columns, then the bytes of each image.
    """

    numbers: int
    categories: tuple[int, ...] = ()
    images: tuple[ImageLayout, ...] = ()
    precise: bool = False
    boards: tuple[BoardLayout, ...] = ()
    role_of: tuple[int, ...] = ()  # each seat, in a row that serves all the seats of a game
    fields: tuple[Part, ...] = ()  # in the order of the features, and then of the images
    units: tuple[UnitList, ...] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", _unit_lists(self.fields))

    def parts(self, features: Tensor, *images: Tensor) -> dict[Any, Tensor]:
        """Each key of the observation as [B, *its shape]. Images are there if they are passed."""
        named = {part.key: part.of(features) for part in self.fields if part.kind != "image"}
        keys = [part.key for part in self.fields if part.kind == "image"]
        return named | dict(zip(keys, images, strict=False))

    def widened(self, count: int, key: str = "action") -> ObservationLayout:
        """With that many more numbers in front."""
        first = Part(unused_key(key, [part.key for part in self.fields]), "numbers", (count,))
        return replace(
            self,
            numbers=self.numbers + count,
            boards=tuple(replace(board, start=board.start + count) for board in self.boards),
            fields=end_to_end([first, *self.fields]),
        )

    def narrowed(self, kept: Sequence[Part]) -> ObservationLayout:
        """The layout of only these of its fields."""
        fields = end_to_end([replace(part, role=None) for part in kept])
        numbers = [pair for pair in zip(kept, fields, strict=True) if pair[0].kind in NUMBERS]
        moved = {old.start: new.start for old, new in numbers}
        return ObservationLayout(
            numbers=sum(math.prod(part.shape) for part, _ in numbers),
            categories=tuple(size for part in kept for size in part.categories),
            images=tuple(self.images[part.start] for part in kept if part.kind == "image"),
            boards=tuple(replace(b, start=moved[b.start]) for b in self.boards if b.start in moved),
            fields=fields,
        )

    @property
    def columns(self) -> int:
        remainders = self.numbers if self.precise else 0
        return self.numbers + len(self.categories) + remainders

    @property
    def features(self) -> int:
        """Width of the vector that a network receives, with categories one-hot."""
        return self.numbers + sum(self.categories)

    @property
    def dtype(self) -> type:
        return np.uint8 if self.images else np.float32

    @property
    def width(self) -> int:
        if not self.images:
            return self.columns
        return 4 * self.columns + sum(image.nbytes for image in self.images)

    @property
    def has_critic_only(self) -> bool:
        return any(part.critic_only for part in self.fields)


@dataclass(frozen=True)
class Pointer:
    """`count` values of a head, from the score `start` on, that stand for a list's first slots."""

    start: int
    count: int
    units: UnitList


@dataclass(frozen=True)
class ActionLayout:
    """How any action lies in one float32 row, and its mask in another.

    The row holds a zero-based index for each of `heads`, then `continuous` real values, for
    which -1..1 spans the env's bounds, if it has any, and the env clips whatever lies outside.

    A mask has a flag for each value of each head. A head that depends on another has a table
    instead, with a row of such flags for each value of that parent.
    """

    heads: tuple[int, ...] = ()
    continuous: int = 0
    parents: tuple[int | None, ...] = ()  # of each head; empty if no head has one
    pointers: tuple[Pointer, ...] = ()

    @property
    def width(self) -> int:
        return len(self.heads) + self.continuous

    @property
    def mask_sizes(self) -> tuple[int, ...]:
        """How many flags each head has."""
        if not self.parents:
            return self.heads
        rows = [1 if parent is None else self.heads[parent] for parent in self.parents]
        return tuple(count * size for count, size in zip(rows, self.heads, strict=True))

    @property
    def mask_width(self) -> int:
        return sum(self.mask_sizes)

    def mask_columns(self, head: int) -> slice:
        sizes = self.mask_sizes
        return slice(sum(sizes[:head]), sum(sizes[: head + 1]))

    def ancestors(self, head: int) -> list[int]:
        """The head's parent, then that one's, and so on."""
        parent = self.parents[head] if self.parents else None
        return [] if parent is None else [parent, *self.ancestors(parent)]

    @property
    def order(self) -> list[int]:
        """The heads, each after its parent."""
        return sorted(range(len(self.heads)), key=lambda head: len(self.ancestors(head)))


def end_to_end(parts: Sequence[Part]) -> tuple[Part, ...]:
    """The parts, each starting where the one before it stops."""
    placed, features, images = [], 0, itertools.count()
    for part in parts:
        if part.kind == "image":
            placed.append(replace(part, start=next(images)))
        else:
            placed.append(replace(part, start=features))
            features = placed[-1].stop
    return tuple(placed)


def unused_key(key: Any, taken: Collection[Any]) -> Any:
    return unused_key(f"{key}_", taken) if key in taken else key


def _unit_lists(fields: Sequence[Part]) -> tuple[UnitList, ...]:
    members: dict[tuple[int | None, Any], list[Part]] = {}
    for part in fields:
        members.setdefault((part.role, part.present), []).append(part)
    flags = [part for part in fields if (part.role, part.key) in members]
    return tuple(UnitList(tuple(members[part.role, part.key]), part) for part in flags)
