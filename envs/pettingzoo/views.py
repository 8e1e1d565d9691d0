"""Writes what the players of N matches see into joint rows."""

from typing import Any

import numpy as np

from rlcore.games import Seats
from rlcore.interfaces import Array
from rlcore.spaces import MASK_KEY, ObservationWriter
from rlcore.spaces.leaves import require_finite
from rlcore.spaces.seats import Role

from .turns import Sight


class Views:
    """Fills `obs` [2, N, P, W] and `mask` [2, N, P, M]: for seats to move, then for seats out.

    `put` only copies. `flush` checks and converts all that was put, at once.
    """

    def __init__(self, seats: Seats, count: int) -> None:
        self.seats = seats
        shape = 2, count, len(seats.players)
        self.obs = seats.blank_rows(*shape)
        idle = np.array([seats.role_at(seat).idle_mask for seat in range(shape[2])])
        self.mask = np.tile(idle, (2, count, 1, 1))
        self._states = seats.state_columns(self.obs)
        self._queues = [
            _Queue(role, 2 * count * seats.role_of.count(index))
            for index, role in enumerate(seats.roles)
        ]

    def put(self, match: int, seat: int, sight: Sight, state: Any, is_out: bool) -> None:
        if state is not None:
            self._states[int(is_out), match, seat] = state
        if sight.obs is not None or not is_out:
            self._queues[self.seats.role_of[seat]].put((int(is_out), match, seat), sight)

    def flush(self) -> None:
        for queue in self._queues:
            queue.flush(self.obs, self.mask)
        require_finite(self._states, "state()")


class _Queue:
    """The sights of one role."""

    def __init__(self, role: Role, size: int) -> None:
        self._role, layout = role, role.observations.layout
        self._rows: Array = np.zeros((size, layout.width), layout.dtype)
        self._writer = ObservationWriter(role.observations, self._rows)
        self._flags = np.ones((size, role.actions.layout.mask_width), np.float32)
        self._shape = self._flags.shape[1:]  # a mask of this shape needs no conversion
        self._places: list[tuple[int, int, int]] = []

    def put(self, place: tuple[int, int, int], sight: Sight) -> None:
        obs, is_out = sight.obs, place[0]
        embedded = isinstance(obs, dict) and MASK_KEY in obs
        legal: Any = obs[MASK_KEY] if embedded else sight.info.get(MASK_KEY)
        flags: Any = 1 if legal is None else legal
        if legal is not None and getattr(legal, "shape", None) != self._shape:
            flags = self._role.actions.mask_flags(legal)
        if is_out and not np.any(flags):
            # Games show no legal move out of turn, yet a truncation bootstraps from this view.
            flags = 1
            obs = obs | {MASK_KEY: _all_legal(legal)} if embedded else obs
        self._writer.put(len(self._places), obs)
        self._flags[len(self._places)] = flags
        self._places.append(place)

    def flush(self, obs: Array, mask: Array) -> None:
        places, self._places = self._places, []
        if not places:
            return
        role, count = self._role, len(places)
        self._writer.flush()
        rows = np.ravel_multi_index(tuple(np.array(places).T), obs.shape[:3])
        role.place(self._rows[:count], obs.reshape(-1, obs.shape[3]), rows)
        if self._flags.size:
            is_live = rows < obs.shape[1] * obs.shape[2]
            legal = role.actions.legal(self._flags[:count], is_live)
            mask.reshape(-1, mask.shape[3])[rows, role.mask_columns] = legal


def _all_legal(mask: Any) -> Any:
    if isinstance(mask, dict):
        return {key: _all_legal(part) for key, part in mask.items()}
    return tuple(map(_all_legal, mask)) if isinstance(mask, tuple) else np.ones_like(mask)
