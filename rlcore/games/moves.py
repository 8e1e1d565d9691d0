"""Keeps the moves of a game's seats until their outcomes are known, and packs them as rollouts.

A move is open from when it is chosen until its seat is next to move, or is out. A stream is one
seat of one match after another, and has at most one open move.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlcore.games.matches import Matches, Round
from rlcore.games.table import by_seat
from rlcore.interfaces import Array, Extras, Rollout, State
from rlcore.native.jit import Repeated, jit
from rlcore.native.kernel import copy

_NONE = -1


class Moves:
    """`log` has a row for each move, in the order in which they were chosen."""

    def __init__(self, matches: Matches, statistics: int, memory_size: int) -> None:
        self.streams = matches.to_move.size
        obs, mask = (by_seat(rows)[:0] for rows in (matches.obs, matches.mask))
        widths = matches.seats.actions.layout.width, statistics, memory_size
        action, stats, memory = (np.zeros((0, width), np.float32) for width in widths)
        number, flag = np.zeros(0, np.float32), np.zeros(0, bool)
        outcome = number, flag, flag, obs, mask, stats
        self.log = Rollout(obs, mask, action, number, *outcome, memory, memory, Extras())
        self.stream = np.zeros(0, np.int64)  # of each move
        self.used = 0  # rows of the log
        self.finished = 0  # how many of those are no longer open
        self._open = np.full(self.streams, _NONE)  # each stream's row
        self._just_closed = np.zeros(self.streams, np.int64)
        self._begin, self._close = Repeated(_begin), Repeated(_close)
        self._reserve()

    def begin(self, matches: Matches, learned: Array, active: Array) -> slice:
        """Open a move for each `learned` [N, P] seat that is to move, and return their rows."""
        if self.used + self.streams > len(self.stream):
            self._reserve()
        log, first = self.log, self.used
        now = matches.to_move, learned, active, matches.obs, matches.mask
        own = log.obs, log.mask, log.reward, self.stream, self._open
        self.used = self._begin.call(self, now, own, first)
        return slice(first, self.used)

    def settle(self, matches: Matches, played: Round) -> None:
        """Pay the open moves, and close those whose outcome the round has shown."""
        log = self.log
        now = matches.to_move, matches.obs, matches.mask
        outcome = log.reward, log.terminated, log.truncated, log.next_obs, log.next_mask
        count = self._close.call(self, now, played[:6], outcome, self._open, self._just_closed)
        self.finished += count
        if played.extras:
            self._keep_extras(played.extras, self._just_closed[:count])

    def take(self, length: int, columns: int) -> Rollout:
        """The oldest closed moves as [length, columns], with the streams laid end to end.

        Wherever the next row holds no next move of that stream, the move is marked as truncated.
        Like any cut, that ends its trace, and leaves the rest to the value of `next_obs`.
        """
        is_closed = np.ones(self.used, bool)
        is_closed[self._open[self._open != _NONE]] = False
        taken = np.flatnonzero(is_closed)[: length * columns]
        by_stream = taken[np.argsort(self.stream[taken], kind="stable")]
        grid = np.ascontiguousarray(by_stream.reshape(columns, length).T)
        rollout = self.log.mapped(lambda field: field.take(grid, axis=0))

        stream = self.stream[grid]
        is_cut = np.ones(grid.shape, bool)
        is_cut[:-1] = stream[1:] != stream[:-1]
        rollout.truncated[is_cut & ~rollout.terminated] = True
        self._drop(taken)
        return rollout

    def clear(self) -> None:
        self._open[:] = _NONE
        self.used = self.finished = 0

    def state_dict(self) -> State:
        log = self.log.mapped(lambda field: field[: self.used].copy())
        stream = self.stream[: self.used].copy()
        return {"log": log.as_state(), "stream": stream, "open": self._open.copy()}

    def load_state_dict(self, state: State) -> None:
        self.log, self.stream = Rollout.from_state(state["log"]), state["stream"]
        self._open[:] = state["open"]
        self.used = len(self.stream)
        self.finished = self.used - int(np.count_nonzero(self._open != _NONE))
        self._reserve()

    def _reserve(self) -> None:
        def grown(field: Array) -> Array:
            larger = np.zeros((2 * (self.used + self.streams), *field.shape[1:]), field.dtype)
            larger[: self.used] = field[: self.used]
            return larger

        self.log, self.stream = self.log.mapped(grown), grown(self.stream)

    def _drop(self, rows: Array) -> None:
        """Remove these closed moves, and shift the others to the front."""
        stays = np.ones(self.used, bool)
        stays[rows] = False
        kept = np.flatnonzero(stays)
        for field in (*self.log.arrays(), self.stream):
            field[: len(kept)] = field[kept]
        is_open = self._open != _NONE
        self._open[is_open] = np.searchsorted(kept, self._open[is_open])
        self.used = len(kept)
        self.finished -= len(rows)

    def _keep_extras(self, extras: Mapping[str, Array], rows: Array) -> None:
        for name, values in extras.items():
            if name not in self.log.extras:
                self.log.extras[name] = np.zeros((len(self.stream), *values.shape[2:]), np.float32)
            self.log.extras[name][rows] = by_seat(values)[self.stream[rows]]


@jit
def _begin(now: tuple[Any, ...], own: tuple[Any, ...], row: int) -> int:
    to_move, learned, active, obs, mask = now
    log_obs, log_mask, reward, stream, open_rows = own
    seats = to_move.shape[1]
    for n in range(len(to_move)):
        for seat in range(seats):
            if active[n] and to_move[n, seat] and learned[n, seat]:
                copy(obs[n, seat], log_obs[row])
                copy(mask[n, seat], log_mask[row])
                reward[row], stream[row] = 0, n * seats + seat
                open_rows[n * seats + seat] = row
                row += 1
    return row


@jit
def _close(
    now: tuple[Any, ...],
    played: tuple[Any, ...],
    outcome: tuple[Any, ...],
    open_rows: Array,
    closed: Array,
) -> int:
    to_move, obs, mask = now
    paid, is_out, is_cut, over, last_obs, last_mask = played
    reward, terminated, truncated, next_obs, next_mask = outcome
    count, seats = 0, to_move.shape[1]
    for n in range(len(to_move)):
        for seat in range(seats):
            row = open_rows[n * seats + seat]
            if row == _NONE:
                continue
            reward[row] += paid[n, seat]
            has_ended = is_out[n, seat] or is_cut[n, seat] or over[n]
            if not (has_ended or to_move[n, seat]):
                continue
            truncated[row] = is_cut[n, seat] and not is_out[n, seat]
            terminated[row] = has_ended and not truncated[row]
            copy(last_obs[n, seat] if has_ended else obs[n, seat], next_obs[row])
            copy(last_mask[n, seat] if has_ended else mask[n, seat], next_mask[row])
            open_rows[n * seats + seat] = _NONE
            closed[count] = row
            count += 1
    return count
