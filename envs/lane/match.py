"""Matches between any two players: one that is stepped by hand, or many played to the end."""

import numpy as np

from rlcore.games import Player
from rlcore.games.play_out import play_out
from rlcore.interfaces import Array
from rlcore.native.jit import jit
from rlcore.native.random import streams

from ..builtin import env_keys
from . import rules
from .constants import TIME_LIMIT
from .env import LaneEnv
from .state import MATCH, REWARD_TERMS, rows
from .view import look


class Match:
    """One match, which stays as it ended. Arrays have a leading axis of 2: blue, then red.

    `state` [1] is the whole `MATCH` record, generators included. Copy it to save the match, and
    assign into it to restore one.
    """

    def __init__(self, reward: dict[str, float], seed: int) -> None:
        self.weights = np.array([reward[term] for term in REWARD_TERMS], np.float64)
        self.state = np.zeros(1, MATCH)
        self.state["rng"] = streams(seed, 1)["rng"]
        _begin(self.state)

    @property
    def teams(self) -> Array:
        return self.state["teams"][0]

    @property
    def obs(self) -> Array:
        """[2, W], each from its own side."""
        return rows(self.teams["obs"]).copy()

    @property
    def mask(self) -> Array:
        """[2, M] bool."""
        return self.teams["mask"].astype(bool)

    @property
    def reward_terms(self) -> Array:
        """The last step's weighted terms, [2, len(REWARD_TERMS)]. They add up to its reward."""
        return self.weights * rows(self.teams["tally"])[:, : len(REWARD_TERMS)]

    @property
    def stats(self) -> Array:
        """The match so far, [2, len(STAT_NAMES)]."""
        stats = np.zeros((2, len(rules.STAT_NAMES)), np.float32)
        _write_stats(self.state, self.weights, stats)
        return stats

    def refresh(self) -> None:
        """Work out the observations and masks again, after editing `state` by hand."""
        _look(self.state)

    def step(self, actions: Array) -> tuple[Array, bool, bool]:
        """Take actions [2, H]. Returns (rewards [2], terminated, truncated)."""
        self.teams["action"] = actions
        rewards = np.zeros(2)
        terminated, truncated = _step(self.state, self.weights, rewards)
        return rewards, terminated, truncated


def play_matches(
    blue: str | Player, red: str | Player, matches: int, seed: int, greedy: bool = True
) -> Array:
    """Blue's statistics [matches, len(STAT_NAMES)]. Each side is a `Player` or a name."""
    keys = env_keys("lane", side="blue", opponent_greedy=greedy)
    keys["opponent"] = red
    env = LaneEnv(matches, **keys)
    return play_out(env, env.player(blue), matches, seed, greedy, TIME_LIMIT)


@jit
def _begin(state: Array) -> None:
    rules.begin(state[0])


@jit
def _look(state: Array) -> None:
    look(state[0])


@jit
def _write_stats(state: Array, weights: Array, stats: Array) -> None:
    for side in range(2):
        rules.write_stats(state[0].teams[side], weights, stats[side])


@jit
def _step(state: Array, weights: Array, rewards: Array) -> tuple[bool, bool]:
    ending = rules.play(state[0])
    for side in range(2):
        rewards[side] = rules.reward(state[0].teams[side], weights)
    return ending
