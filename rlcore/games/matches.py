"""What a game implements, whatever its number of seats and its order of turns.

Shapes: N matches, P seats, and W, M, H and K as in `rlcore.interfaces`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from rlcore.interfaces import Array, State
from rlcore.spaces.seats import Seats


class Round(NamedTuple):
    """What came of one move by each seat that was to move. It is valid until the next round."""

    reward: Array  # [N, P] float32; any seat may be paid, whoever moved
    terminated: Array  # [N, P] bool: the seat is out, and nothing more is owed to its moves
    truncated: Array  # [N, P] bool: the seat was cut short, as by a time limit
    over: Array  # [N] bool: the match has ended, and so every seat that was in it is out
    last_obs: Array  # [N, P, W]: what a seat that is out saw last
    last_mask: Array  # [N, P, M] bool
    stats: Array | None = None  # [N, P, K] where a match is over; None to count wins by reward
    extras: Mapping[str, Array] = MappingProxyType({})  # [N, P, ...], for seats to move or out

    @classmethod
    def blank(cls, obs: Array, mask: Array) -> "Round":
        """Arrays to fill in, for matches that show `obs` [N, P, W] and `mask` [N, P, M]."""
        flags = np.zeros(obs.shape[:2], bool)
        reward, over = flags.astype(np.float32), np.zeros(len(obs), bool)
        return cls(reward, flags, flags.copy(), over, obs.copy(), mask.copy())


class Matches(ABC):
    """N matches of one game. Each starts its next one by itself, within the round that ends one.

    One seat is to move in a turn-based game, and all that are in play in a simultaneous one.
    A player joins by being to move for the first time, and leaves by `terminated` or `truncated`.
    If it is to move again after that, it begins a new episode.
    """

    seats: Seats
    # As of now. Only the rows of seats that are to move are read. Their seat column is filled in
    # by the caller.
    obs: Array  # [N, P, W], joint rows as `seats` lays them out
    mask: Array  # [N, P, M] bool
    to_move: Array  # [N, P] bool

    @abstractmethod
    def reset(self, seed: int) -> None:
        """Start every match afresh, each on its own random stream derived from `seed`."""

    @abstractmethod
    def play(self, actions: Array, active: Array | None = None) -> Round:
        """Take actions [N, P, H], of which those of seats that are not to move mean nothing.

        Matches with `active` [N] false stand still, and report no reward and no ending.
        """

    def state_dict(self) -> State | None:
        """Everything needed to carry on exactly, or None if that cannot be saved."""
        return None

    def load_state_dict(self, state: State) -> None:
        raise NotImplementedError
