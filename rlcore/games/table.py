"""Decides who plays each seat of N matches, has the opponents move, and keeps the score."""

from typing import NamedTuple

import numpy as np

from rlcore.games.matches import Matches, Round
from rlcore.games.players import Opponent, points
from rlcore.interfaces import Array, State
from rlcore.native.jit import Repeated, jit
from rlcore.native.random import derive_seed, streams, uniform

OUTCOMES = ("win_rate", "loss_rate", "draw_rate")


class Deal(NamedTuple):
    """How the seats of each new match are given out."""

    side: int = -1  # the agent's team, or -1 to draw it
    mirror: float = 0.0  # the chance that the agent plays every team
    blind: float = 0.0  # the chance that nobody is told their seat


class Seating(NamedTuple):
    """What holds for each match under way."""

    dealer: Array  # [N] random streams
    team: Array  # [N] int64: the agent's, for which the match is scored
    seat: Array  # [N] int64: one of that team's, from which an evaluation sees the match
    learned: Array  # [N, P] bool: the seats that the agent plays
    shown: Array  # [N, P] float32: the number that each seat is shown as its own
    totals: Array  # [N, P] float64: the rewards so far
    rounds: Array  # [N] int64


class Table:
    """The caller puts the agent's moves in `actions` [N, P, H], and then calls `play`."""

    def __init__(self, matches: Matches, team_of: Array, statistics: int, deal: Deal) -> None:
        self.matches, self.team_of, self.deal = matches, team_of, deal
        self.is_contest = bool(team_of.any())
        count, seats = shape = matches.to_move.shape
        self.actions = np.zeros((*shape, matches.seats.actions.layout.width), np.float32)
        self.rng = streams(0, count * seats)  # for the moves of each seat
        team, seat, rounds = np.zeros((3, count), np.int64)
        flags, shown = np.zeros(shape, bool), np.zeros(shape, np.float32)
        self.seating = Seating(streams(0, count), team, seat, flags, shown, np.zeros(shape), rounds)
        self.everyone = np.ones(count, bool)

        # Of the last round, for the agent's team:
        self.team_reward = np.zeros(count, np.float32)  # the mean over its seats
        self.stats = np.zeros((count, statistics), np.float32)  # where the match ended
        # How many matches have ended, and the sums of their returns, lengths and statistics.
        self.results = np.zeros(3 + statistics)
        self._no_stats = np.zeros((0, 0, 0), np.float32)
        self._settle = Repeated(_settle)

    @property
    def seats_learned(self) -> float:
        """How many seats of a match the agent plays, on average."""
        sizes = np.bincount(self.team_of)
        own = sizes.mean() if self.deal.side < 0 else sizes[self.deal.side]
        return float(own + self.deal.mirror * (len(self.team_of) - own))

    def reset(self, seed: int) -> None:
        self.matches.reset(seed)
        self.seating.dealer[:] = streams(derive_seed(seed, 1), len(self.everyone))
        self.rng[:] = streams(derive_seed(seed, 2), len(self.rng))
        _deal_all(self.seating, self.team_of, self.deal)
        self._show_seats(self.matches.obs)

    def play(self, opponent: Opponent, active: Array | None = None, steps: int = 0) -> Round:
        """One round. `steps` is how many moves of it are learned from, which a pool counts."""
        matches, seating = self.matches, self.seating
        if self.is_contest:
            self.ask(opponent, ~seating.learned, active)
        played = matches.play(self.actions, active)
        self._show_seats(played.last_obs)
        opposed = ~seating.learned.all(1) & played.over if self.is_contest else None

        stats = self._no_stats if played.stats is None else played.stats
        given = played.reward, played.over, self.everyone if active is None else active, stats
        outputs = self.team_reward, self.stats, self.results
        self._settle.call(self, given, tuple(seating), self.team_of, tuple(self.deal), outputs)
        self._show_seats(matches.obs)
        if opposed is not None:
            ended = np.flatnonzero(opposed)
            forget(opponent.memory, played)
            opponent.record(ended, points(self.stats[ended]), steps)
        return played

    def ask(self, player: Opponent, seats: Array, active: Array | None) -> None:
        """Have that player choose for those of `seats` [N, P] that are to move."""
        matches = self.matches
        asked = matches.to_move & seats
        if active is not None:
            asked &= active[:, None]
        if asked.any():
            obs, mask, actions = map(by_seat, (matches.obs, matches.mask, self.actions))
            player.choose(obs, mask, self.rng, asked.ravel(), actions)

    def arrays(self) -> dict[str, Array]:
        """All that it holds of each match, each [N, ...]."""
        return self.seating._asdict() | {"choices": self.rng.reshape(len(self.everyone), -1)}

    def state_dict(self) -> State:
        return {name: _plain(array).copy() for name, array in self._saved().items()}

    def load_state_dict(self, state: State) -> None:
        for name, array in self._saved().items():
            _plain(array)[...] = state[name]

    def _saved(self) -> dict[str, Array]:
        return self.arrays() | {"results": self.results}

    def _show_seats(self, rows: Array) -> None:
        seats = self.matches.seats
        if seats.is_seated:
            seats.seat_column(rows)[...] = self.seating.shown


def by_seat(array: Array) -> Array:
    """A view [N * P, ...] of an array [N, P, ...]."""
    count, seats, *rest = array.shape
    return array.reshape(count * seats, *rest)


def forget(memory: Array, played: Round) -> None:
    """Clear the memory [N * P, S] of each seat whose episode the round has ended."""
    if memory.size:
        memory[(played.terminated | played.truncated | played.over[:, None]).ravel()] = 0


def _plain(array: Array) -> Array:
    return array["rng"] if array.dtype.names else array


@jit
def _deal_all(seating: Seating, team_of: Array, deal: Deal) -> None:
    for n in range(len(seating.team)):
        _deal(seating, n, team_of, deal)


@jit
def _deal(seating: Seating, n: int, team_of: Array, deal: Deal) -> None:
    dealer, seats = seating.dealer[n], len(team_of)
    drawn = int(uniform(dealer) * (max(team_of) + 1))
    team = drawn if deal.side < 0 else deal.side
    is_mirror, is_blind = uniform(dealer) < deal.mirror, uniform(dealer) < deal.blind
    seating.team[n], seating.rounds[n] = team, 0
    members = 0
    for seat in range(seats):
        seating.learned[n, seat] = is_mirror or team_of[seat] == team
        seating.shown[n, seat] = seats if is_blind else seat
        seating.totals[n, seat] = 0
        if team_of[seat] == team:
            members += 1
            if uniform(dealer) * members < 1:  # which leaves each member the same chance
                seating.seat[n] = seat


@jit
def _settle(given: tuple, arrays: tuple, team_of: Array, chances: tuple, outputs: tuple) -> None:
    """Add a round to the score, and deal the seats of each new match."""
    reward, over, active, own_stats = given
    team_reward, stats, results = outputs
    seating = Seating(*arrays)
    for n in range(len(over)):
        team, totals = seating.team[n], seating.totals[n]
        team_reward[n] = _team_mean(reward[n], team_of, team)
        seating.rounds[n] += active[n]
        for seat in range(len(team_of)):
            totals[seat] += reward[n, seat]
        if not over[n]:
            continue

        earned = _team_mean(totals, team_of, team)
        if len(own_stats):
            for index in range(stats.shape[1]):
                stats[n, index] = own_stats[n, seating.seat[n], index]
        elif stats.shape[1]:
            best = _best_other(totals, team_of, team)
            stats[n, 0], stats[n, 1], stats[n, 2] = earned > best, earned < best, earned == best
        results[0] += 1
        results[1] += earned
        results[2] += seating.rounds[n]
        for index in range(stats.shape[1]):
            results[3 + index] += stats[n, index]
        _deal(seating, n, team_of, Deal(*chances))


@jit
def _team_mean(values: Array, team_of: Array, team: int) -> float:
    total, members = 0.0, 0
    for seat in range(len(team_of)):
        if team_of[seat] == team:
            total += values[seat]
            members += 1
    return total / members


@jit
def _best_other(totals: Array, team_of: Array, team: int) -> float:
    best = -np.inf
    for other in range(max(team_of) + 1):
        if other != team:
            best = max(best, _team_mean(totals, team_of, other))
    return best
