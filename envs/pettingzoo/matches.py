"""Plays some PettingZoo games, one after another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from rlcore.collect.attributes import get_from_each, set_on_each
from rlcore.collect.info import ExtrasReader
from rlcore.errors import RlcoreError
from rlcore.games import Matches, Round
from rlcore.interfaces import Array
from rlcore.native.random import derive_seed
from rlcore.spaces import Structure

from .making import find_maker, layers, make_game, seats_of
from .turns import Sight, Simultaneous, TurnBased, Turns
from .views import Views

MOST_EMPTY_MATCHES = 1000  # in a row


@dataclass(frozen=True)
class Recipe:
    """How to make the games. Workers receive a copy."""

    id: str
    kwargs: dict[str, Any]
    show_seat: bool
    critic_state: bool
    structure: Structure


class ZooMatches(Matches):
    """`first` is the number of its first match, among those of all workers."""

    def __init__(self, recipe: Recipe, count: int, first: int = 0) -> None:
        maker = find_maker(recipe.id)
        games = [make_game(maker, recipe.kwargs)]
        self.seats, self.structure = seats_of(
            games[0], recipe.show_seat, recipe.critic_state, recipe.structure
        )
        games += [make_game(maker, recipe.kwargs) for _ in range(count - 1)]
        if count > 1 and games[0] is games[1]:
            raise RlcoreError("It returned the same game twice, and must make a new one.")
        kind = TurnBased if isinstance(games[0], AECEnv) else Simultaneous
        self._turns: list[Turns] = [kind(game) for game in games]
        self.metadata = getattr(games[0], "metadata", {})
        self._first, self._filmed = first, recipe.kwargs.get("render_mode") == "rgb_array"
        self._ending: Any = None

        self._views = views = Views(self.seats, count)
        self.obs, self.mask = views.obs[0], views.mask[0]
        self.to_move = np.zeros(self.obs.shape[:2], bool)
        self._has_moved = self.to_move.copy()  # in its present episode
        blank = Round.blank(self.obs, self.mask)
        self.round = blank._replace(last_obs=views.obs[1], last_mask=views.mask[1])
        self.read_extras(())

    def read_extras(self, names: Sequence[str]) -> None:
        self._extras: dict[str, Array] = {}
        self._extras_reader = ExtrasReader(names, self.to_move.size, self._extras)

    def reset(self, seed: int) -> None:
        numbers = range(self._first, self._first + len(self._turns))
        self._seeds = [np.random.default_rng(derive_seed(seed, 0, number)) for number in numbers]
        for n in range(len(self._turns)):
            self._begin(n)
        self._views.flush()

    def play(self, actions: Array, active: Array | None = None) -> Round:
        played = self.round
        for outcome in played[:4]:
            outcome.fill(0)
        moving = self.to_move if active is None else self.to_move & active[:, None]
        self._has_moved |= moving
        moves = self._decoded(actions, moving)
        self.to_move[list(moves)] = False
        for n, own in moves.items():
            turns = self._turns[n]
            turns.play(own)
            played.reward[n] = turns.rewards
            self._show(n)
            if not turns.movers:
                played.over[n] = True
                if self._filmed and n == 0:
                    self._ending = np.array(self.render())
                self._begin(n)
        self._views.flush()
        shape = self.to_move.shape
        extras = {name: x.reshape(*shape, *x.shape[1:]) for name, x in self._extras.items()}
        return played._replace(extras=extras)

    def set_attr(self, name: str, value: Any) -> None:
        set_on_each([layers(turns.game) for turns in self._turns], name, value)

    def get_attr(self, name: str) -> list[Any]:
        return get_from_each([layers(turns.game) for turns in self._turns], name)

    def render(self) -> Any:
        return self._turns[0].game.render()

    def render_ending(self) -> Any:
        return self._ending

    def close(self) -> None:
        for turns in self._turns:
            turns.game.close()

    def _decoded(self, actions: Array, moving: Array) -> dict[int, dict[int, Any]]:
        """Each move as its game takes it, by match and by seat."""
        moves: dict[int, dict[int, Any]] = {n: {} for n in np.flatnonzero(moving.any(1)).tolist()}
        for index, role in enumerate(self.seats.roles):
            of_role = moving & (np.array(self.seats.role_of) == index)
            members = role.actions.decode_each(actions[of_role][:, role.action_columns])
            for (n, seat), action in zip(np.argwhere(of_role).tolist(), members, strict=True):
                moves[n][seat] = action
        return moves

    def _begin(self, n: int) -> None:
        """Every match gets a seed, since some games take fresh entropy when they get none."""
        turns = self._turns[n]
        for _ in range(MOST_EMPTY_MATCHES):
            # 31 bits, because many games hand their seed to C or to NumPy's legacy generator.
            turns.reset(int(self._seeds[n].integers(2**31)))
            if turns.movers:
                break
        else:
            raise RlcoreError("Nobody is to move after reset().")
        turns.leavers = {}
        self.to_move[n] = self._has_moved[n] = False
        self._show(n)

    def _show(self, n: int) -> None:
        turns = self._turns[n]
        state = self._state(turns) if self.seats.state_size else None
        for seat, sight in turns.leavers.items():
            ending = self.round.terminated if sight.terminated else self.round.truncated
            ending[n, seat] = True
            self._see(n, seat, sight, state, is_out=True)
            self._has_moved[n, seat] = False
        for seat, sight in turns.movers.items():
            self.to_move[n, seat] = True
            self._see(n, seat, sight, state, is_out=False)

    def _see(self, n: int, seat: int, sight: Sight, state: Any, is_out: bool) -> None:
        self._views.put(n, seat, sight, state, is_out)
        if self._extras_reader.names and self._has_moved[n, seat]:
            self._extras_reader.read(n * len(self.seats.players) + seat, sight.info or {})

    def _state(self, turns: Turns) -> Array | None:
        """None once it is of no use, since a game may have no state after its end."""
        if not turns.movers and all(sight.terminated for sight in turns.leavers.values()):
            return None
        state = np.ravel(turns.game.state())
        if state.size != self.seats.state_size:
            raise RlcoreError(
                f"The size of its state() changed from {self.seats.state_size} to {state.size}. "
                "Pad it, or type env.critic_state=false."
            )
        return state
