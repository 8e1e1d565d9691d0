"""Plays every pair of players against each other."""

import contextlib
import functools
import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.games.play_out import play_out
from rlcore.interfaces import Array
from rlcore.native.random import derive_seed
from rlcore.tournament.entries import Entries
from rlcore.tournament.ratings import rate
from rlcore.tournament.standings import Standings
from rlcore.untrusted.imports import as_data

MOST_MATCHES = 1_000_000  # of one pair


def play(
    players: Sequence[str | Path], matches: int = 200, seed: int = 0, greedy: bool | None = None
) -> Standings:
    """Each pair plays `matches`, half on each side. A player is a script's name or a run's path.

    With `greedy=None`, each agent acts as its run chose to. In a game where two greedy agents
    could repeat one match, they sample instead.
    """
    names = [str(player) for player in players]
    if len(names) < 2:
        raise RlcoreError("A tournament needs two or more players.")
    if not 1 <= matches <= MOST_MATCHES:
        raise RlcoreError(f"matches={matches:,} should be from 1 to {MOST_MATCHES:,}.")
    with as_data():
        return _round_robin(Entries(names, greedy), names, matches, seed)


def _round_robin(entries: Entries, names: list[str], matches: int, seed: int) -> Standings:
    wins = np.zeros((len(names), len(names)), np.int64)
    for first, second in itertools.permutations(range(len(names)), 2):
        count = math.ceil(matches / 2) if first < second else matches // 2
        pairing = entries, first, second, count, derive_seed(seed, first, second)
        results = entries.arguments.retrying(functools.partial(_results, *pairing))
        wins[first, second] += results[0]
        wins[second, first] += results[1]
    draws = matches - wins - wins.T
    np.fill_diagonal(draws, 0)

    # A fixed player, so that ratings from different tournaments share a zero.
    baseline = entries.game.baselines[0]
    anchor = names.index(baseline) if baseline in names else 0
    return Standings(names, matches, wins, draws, rate(wins, draws, anchor, seed))


def _results(entries: Entries, first: int, second: int, matches: int, seed: int) -> Array:
    """The wins of the player on the first side and of the one on the second, [2]."""
    with contextlib.closing(entries.against(second, matches)) as game:
        player, greedy = game.player(entries.players[first]), entries.greedy[first]
        stats = play_out(game, player, matches, seed, greedy, entries.max_steps)
    return np.count_nonzero(stats[:, :2], axis=0)
