"""Plays every pair of players against each other."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlcore.envs.lane.env import LaneEnv, load_player
from rlcore.envs.lane.match import play_matches
from rlcore.envs.lane.rules import STAT_NAMES
from rlcore.envs.lane.scripts import STYLES
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.native.random import derive_seed
from rlcore.tournament.ratings import rate
from rlcore.tournament.standings import Standings

ANCHOR = "normal"  # a fixed script, so that ratings from different tournaments share a zero
_RESULTS = [STAT_NAMES.index("win_rate"), STAT_NAMES.index("loss_rate")]


def play(
    players: Sequence[str | Path], matches: int = 200, seed: int = 0, greedy: bool = True
) -> Standings:
    """Each pair plays `matches`, half on each side. A player is a script's name or a run's path."""
    names = [str(player) for player in players]
    if len(names) < 2 or matches < 1:
        raise RlcoreError("A tournament needs two or more players, and at least one match a pair.")
    for name in names:
        if name not in STYLES and not (name and Path(name).expanduser().exists()):
            raise RlcoreError(
                f"The player '{name}' is not {', '.join(STYLES)}, or a run folder that exists."
            )
    loaded = [load_player(name) for name in names]

    wins = np.zeros((len(names), len(names)), np.int64)
    for blue, red in itertools.permutations(range(len(names)), 2):
        count = (matches + (blue < red)) // 2
        results = _results(loaded[blue], loaded[red], count, derive_seed(seed, blue, red), greedy)
        wins[blue, red] += results[0]
        wins[red, blue] += results[1]
    draws = matches - wins - wins.T
    np.fill_diagonal(draws, 0)

    anchor = names.index(ANCHOR) if ANCHOR in names else 0
    return Standings(names, matches, wins, draws, rate(wins, draws, anchor, seed))


def _results(blue: Any, red: Any, matches: int, seed: int, greedy: bool) -> Array:
    """Blue's wins and red's, [2]."""
    totals, batch = np.zeros(2, np.int64), LaneEnv.max_evaluation_envs
    for first in range(0, matches, batch):
        count = min(batch, matches - first)
        stats = play_matches(blue, red, count, derive_seed(seed, first), greedy)
        totals += np.count_nonzero(stats[:, _RESULTS], axis=0)
    return totals
