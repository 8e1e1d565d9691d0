"""Plays a game at random, to find out who is on whose side, and whether it has secrets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcore.games.matches import Matches
from rlcore.games.players import RandomPlayer
from rlcore.interfaces import Array
from rlcore.native.random import streams

MOST_MATCHES, MOST_ROUNDS = 200, 6000
SIDE_BY_SIDE = 8
KEPT_BYTES = 1 << 20  # of observations


@dataclass(frozen=True)
class Survey:
    totals: Array  # [matches, P]; one that did not end counts as far as it went
    payments: Array  # [rounds, P], of the rounds in which anyone was paid
    moves: float  # of one player in one match, on average
    cut: int  # how many matches ended by truncation
    # Whether players move at once, or one start or one move from one view leads to several things.
    has_chance_or_secrets: bool
    obs: Array  # [B, W]: what the first movers saw
    mask: Array  # [B, M]


def survey(matches: Matches) -> Survey:
    count, seats = matches.to_move.shape
    active = np.arange(count) < SIDE_BY_SIDE
    surveyed = np.flatnonzero(active).tolist()
    layout = matches.seats.actions.layout
    player, rng = RandomPlayer(layout), streams(0, count * seats)
    actions = np.zeros((count, seats, layout.width), np.float32)
    running, totals, payments = np.zeros((count, seats)), [], []
    outcomes, moves, cut = _Outcomes(), 0, 0
    seen: list[tuple[Array, Array]] = []
    kept_rounds = max(KEPT_BYTES // matches.obs[active].nbytes, 1)

    matches.reset(0)
    for n in surveyed:
        outcomes.see(None, _position(matches, n))
    for _ in range(MOST_ROUNDS // len(surveyed)):
        movers = matches.to_move & active[:, None]
        outcomes.vary |= bool((movers.sum(1) > 1).any())
        moves += int(movers.sum())
        if len(seen) < kept_rounds:
            seen.append(_with_seats(matches, movers))
        draws = rng[movers.ravel()]
        actions[movers] = player.choose(matches.obs[movers], matches.mask[movers], draws, False)
        rng[movers.ravel()] = draws
        causes = [(_position(matches, n), actions[n, movers[n]].tobytes()) for n in surveyed]

        played = matches.play(actions, active)
        running += played.reward
        payments += list(played.reward[played.reward.any(1)])
        for n, cause in zip(surveyed, causes, strict=True):
            paid, now = played.reward[n].round(6).tolist(), _position(matches, n)
            # The ending is part of the cause, because a view need not show a time limit.
            outcomes.see((cause, played.over[n]), (paid, None if played.over[n] else now))
            if played.over[n]:
                outcomes.see(None, now)
                totals.append(running[n].copy())
                running[n] = 0
                cut += bool(played.truncated[n].any())
        if len(totals) >= MOST_MATCHES:
            break
    paid_rounds = np.reshape(payments, (-1, seats))
    returns = np.array(totals or running[active])
    obs, mask = map(np.concatenate, zip(*seen, strict=True))
    return Survey(returns, paid_rounds, moves / returns.size, cut, outcomes.vary, obs, mask)


def _with_seats(matches: Matches, movers: Array) -> tuple[Array, Array]:
    rows = matches.obs[movers]
    if matches.seats.is_seated:
        matches.seats.seat_column(rows)[...] = movers.nonzero()[1]
    return rows, matches.mask[movers]


class _Outcomes:
    def __init__(self) -> None:
        self.vary = False
        self._first: dict[Any, Any] = {}

    def see(self, cause: Any, outcome: Any) -> None:
        self.vary |= self._first.setdefault(cause, outcome) != outcome


def _position(matches: Matches, n: int) -> int:
    """Stands for who is to move, and for what the policy is shown of the match."""
    seats, movers = matches.seats, matches.to_move[n]
    rows = matches.obs[n, movers]
    if seats.is_seated:
        seats.seat_column(rows)[...] = seats.state_columns(rows)[...] = 0
    return hash((movers.tobytes(), rows.tobytes()))
