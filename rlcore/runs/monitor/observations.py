"""Watches the observations of the training steps for parts that never change or are not finite."""

import math
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from rlcore.interfaces import Array, Rollout, State
from rlcore.layouts import NUMBERS, ObservationLayout, Part
from rlcore.native.jit import Repeated, jit
from rlcore.spaces.leaves import Leaf
from rlcore.spaces.observations import ObservationCodec, float_columns

# Each number of a short vector is there for a reason. Long ones, and a game's, often have padding.
MOST_NAMED_ENTRIES = 32
_FLOAT = 4  # bytes


class Piece(NamedTuple):
    """A key of the observation, or one number of a short vector."""

    name: str
    columns: Array  # its float32 columns in a row or, for an image, its bytes
    is_image: bool = False
    should_vary: bool = True


class ObservationWatch:
    """A piece that has changed is not compared again, so a healthy run soon compares nothing."""

    def __init__(self, codec: ObservationCodec, is_game: bool = False) -> None:
        self._layout = codec.layout
        self._pieces = _pieces(codec, most_entries=0 if is_game else MOST_NAMED_ENTRIES)
        self._first: Array | None = None  # the first row, [1, W]
        self._all_finite = Repeated(_all_finite)
        self._unchanged = list(range(len(self._pieces)))

    def update(self, rollout: Rollout) -> None:
        if self._unchanged:
            self._drop_changed(rollout.obs)

    def not_finite_in(self, rollout: Rollout) -> str | None:
        """The name of a piece that holds a NaN or an infinity, if any does."""
        obs = float_columns(rollout.obs, self._layout)
        next_obs = float_columns(rollout.next_obs, self._layout)
        if self._all_finite.call(rollout, obs, next_obs, rollout.terminated, rollout.truncated):
            return None
        rows = np.concatenate([obs.reshape(-1, obs.shape[-1]), next_obs[~rollout.terminated]])
        is_finite = np.isfinite(rows).all(0)
        numbers = [piece for piece in self._pieces if not piece.is_image]
        return next(piece.name for piece in numbers if not is_finite[piece.columns].all())

    def constant_parts(self) -> tuple[str, ...]:
        unchanged = [self._pieces[index] for index in self._unchanged]
        return tuple(piece.name for piece in unchanged if piece.should_vary)

    def is_constant(self) -> bool:
        return len(self._unchanged) == len(self._pieces)

    def state_dict(self) -> State:
        return {"first": self._first, "unchanged": list(self._unchanged)}

    def load_state_dict(self, state: State) -> None:
        self._first, self._unchanged = state["first"], state["unchanged"]

    def _drop_changed(self, obs: Array) -> None:
        rows = obs.reshape(-1, obs.shape[-1])
        if self._first is None:
            self._first = rows[:1].copy()
        pixels = rows, self._first
        # As numbers and not as bytes, since 0 times a negative number is -0.
        numbers = float_columns(rows, self._layout), float_columns(self._first, self._layout)
        pieces = [(index, self._pieces[index]) for index in self._unchanged]
        self._unchanged = [
            index
            for index, piece in pieces
            if not _differs(*(pixels if piece.is_image else numbers), piece.columns)
        ]


def _pieces(codec: ObservationCodec, most_entries: int) -> list[Piece]:
    layout = codec.layout
    presence = {units.presence for units in layout.units}
    category, pixel = layout.numbers, _FLOAT * layout.columns
    pieces = []
    for part, leaf in zip(layout.fields, codec.field_leaves, strict=True):
        # The agent may never take some seats, and a list may well be always full.
        matters = part.role is None and not part.critic_only and part not in presence
        if part.kind in NUMBERS:
            own = _number_pieces(layout, part, leaf, most_entries)
        elif part.kind == "one_hot":
            columns = category + np.arange(len(part.categories))
            category += len(columns)
            own = [Piece(leaf.name, columns, should_vary=max(part.categories) > 1)]
        else:
            columns = pixel + np.arange(layout.images[part.start].nbytes)
            pixel += len(columns)
            own = [Piece(leaf.name, columns, is_image=True)]
        pieces += [piece._replace(should_vary=piece.should_vary and matters) for piece in own]
    return pieces


def _number_pieces(
    layout: ObservationLayout, part: Part, leaf: Leaf, most_entries: int
) -> list[Piece]:
    name, space = leaf.name, leaf.space
    columns = np.arange(part.start, part.stop)[:, None]
    if layout.precise:  # a change may show only in what float32 rounded away
        columns = np.hstack([columns, columns + layout.numbers + len(layout.categories)])
    has_range = (space.low < space.high).ravel() if isinstance(space, Box) else np.ones(1, bool)
    is_vector = part.kind == "numbers" and len(part.shape) == 1 and part.present is None
    if not (is_vector and isinstance(space, Box) and 1 < len(columns) <= most_entries):
        return [Piece(name, columns.ravel(), should_vary=bool(has_range.any()))]
    entries = enumerate(zip(columns, has_range.tolist(), strict=True))
    return [Piece(f"{name}[{index}]", own, should_vary=varies) for index, (own, varies) in entries]


@jit
def _differs(rows: Array, first: Array, watched: Array) -> bool:
    """Whether any of the `watched` columns of rows [B, W] is not that of `first` [1, W]."""
    for row in range(len(rows)):
        for index in watched:
            if rows[row, index] != first[0, index]:
                return True
    return False


@jit
def _all_finite(obs: Array, next_obs: Array, terminated: Array, truncated: Array) -> bool:
    """Of all the rows [T, N, C] that a value is taken of. Most of `next_obs` repeats `obs`."""
    faults = 0
    for t in range(obs.shape[0]):
        for n in range(obs.shape[1]):
            for column in range(obs.shape[2]):
                faults += not math.isfinite(obs[t, n, column])
            if (truncated[t, n] or t == len(obs) - 1) and not terminated[t, n]:
                for column in range(obs.shape[2]):
                    faults += not math.isfinite(next_obs[t, n, column])
    return faults == 0
