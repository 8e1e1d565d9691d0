"""The tables of docs/games.md: `python -m benchmarks.board_games`.

Each agent trains by self-play with nothing else typed, and then plays through PettingZoo's own API.
A cell gives its wins / losses. `connect_four` is the game in PyTorch, and the others PettingZoo's.
"""

import functools
import importlib
import itertools
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import rlcore
from benchmarks.commands import for_each_game, print_row, print_titles, trained
from rlcore.interfaces import Array

GAMES_A_SEAT = 1000
Strategy = Callable[[Array, list[int]], list[int]]  # (board, legal moves) to those it picks among


def any_move(board: Array, legal: list[int]) -> list[int]:
    return legal


def perfect(board: Array, legal: list[int]) -> list[int]:
    """Tic-tac-toe's best moves, by minimax. `board` is [3, 3, 2], with the mover's marks first."""
    own, other = (frozenset(np.flatnonzero(board[..., side]).tolist()) for side in range(2))
    values = {move: -_minimax(other, own | {move}) for move in legal}
    return [move for move in legal if values[move] == max(values.values())]


_SQUARES = np.arange(9).reshape(3, 3)
_LINES = [set(line) for line in (*_SQUARES, *_SQUARES.T, (0, 4, 8), (2, 4, 6))]


@functools.cache
def _minimax(own: frozenset[int], other: frozenset[int]) -> int:
    if any(line <= other for line in _LINES):
        return -1
    return max((-_minimax(other, own | {move}) for move in {*range(9)} - own - other), default=0)


def win_or_block(board: Array, legal: list[int]) -> list[int]:
    """Connect Four's winning moves, else those that stop a loss, else all. `board` is [6, 7, 2]."""
    landing = 5 - board.sum((0, 2))
    for side in range(2):
        discs = {*map(tuple, np.argwhere(board[..., side]).tolist())}
        if moves := [move for move in legal if _makes_four(discs, int(landing[move]), move)]:
            return moves
    return legal


def _makes_four(discs: set[tuple[int, ...]], row: int, column: int) -> bool:
    for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
        length = 1
        for sign in (1, -1):
            step = sign
            while (row + step * down, column + step * across) in discs:
                length, step = length + 1, step + sign
        if length >= 4:
            return True
    return False


GAMES: dict[str, dict[str, Strategy]] = {
    "tictactoe_v3": {"random": any_move, "perfect": perfect},
    "connect_four_v3": {"random": any_move, "win or block": win_or_block},
}


def results(agent: Any, game: str, strategy: Strategy, seat: int, count: int) -> Array:
    """The agent's last reward in each game, [count]."""
    env, rng = importlib.import_module(f"pettingzoo.classic.{game}").raw_env(), random.Random(seat)
    name, rewards = env.possible_agents[seat], []
    for _ in range(count):
        env.reset()
        while not env.terminations[name]:
            obs = env.observe(env.agent_selection)
            if env.agent_selection == name:
                env.step(agent.act(obs, player=name))
            else:
                legal = np.flatnonzero(obs["action_mask"]).tolist()
                env.step(rng.choice(strategy(obs["observation"], legal)))
        rewards.append(env.rewards[name])
    return np.array(rewards)


def measure(row: str, seeds: list[int], folder: Path) -> None:
    game = "connect_four_v3" if row == "connect_four" else row
    typed = f"env=pettingzoo env.id=pettingzoo.classic.{game}" if row == game else f"env={row}"
    columns = (f"{name}, {seat}" for name in GAMES[game] for seat in ("1st", "2nd"))
    print_titles(f"{row}: seed", "seconds", *columns)
    for seed in seeds:
        run = folder / f"{row}_seed-{seed}"
        cells = [f"{trained(typed, seed, run):.0f}"]
        agent = rlcore.load(run)
        for strategy, seat in itertools.product(GAMES[game].values(), range(2)):
            rewards = results(agent, game, strategy, seat, GAMES_A_SEAT)
            cells.append(f"{np.mean(rewards > 0):.1%} / {np.mean(rewards < 0):.1%}")
        print_row(seed, *cells)


if __name__ == "__main__":
    for_each_game(__doc__, [*GAMES, "connect_four"], measure)
