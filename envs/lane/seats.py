"""Lane with both its seats open, as any game's `Matches`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rlcore.games import Matches, Round, Seats
from rlcore.interfaces import Array
from rlcore.native.jit import jit
from rlcore.native.kernel import copy
from rlcore.native.random import streams

from . import constants as c
from . import rules
from .state import OBSERVATION_NAMES, REWARD_TERMS, flat, rows


def lane_spaces() -> tuple[spaces.Box, spaces.MultiDiscrete]:
    """The observation and action spaces. Entries pass 1 only slightly: gold, and a stray bolt."""
    observations = spaces.Box(-3.0, 3.0, (len(OBSERVATION_NAMES),), np.float32)
    return observations, spaces.MultiDiscrete(list(c.HEAD_SIZES))


class LaneMatches(Matches):
    """Plays `states` [N], which are `MATCH` records. `extras` names reward terms."""

    def __init__(self, states: Array, weights: Array, extras: Sequence[str]) -> None:
        self.states, self._weights = states, weights
        self.seats = Seats(c.SIDES, *lane_spaces())  # each sees the lane from its own side
        shape = len(states), len(c.SIDES)
        self.obs = self.seats.blank_rows(*shape)
        self.mask = np.ones((*shape, sum(c.HEAD_SIZES)), bool)
        self.to_move, self._everyone = np.ones(shape, bool), np.ones(len(states), bool)

        self._terms = np.zeros((*shape, len(REWARD_TERMS)), np.float32)
        self._round = Round.blank(self.obs, self.mask)._replace(
            stats=np.zeros((*shape, rules.STATISTICS), np.float32),
            extras={name: self._terms[..., REWARD_TERMS.index(name)] for name in extras},
        )

    def reset(self, seed: int) -> None:
        self.states["rng"] = streams(seed, len(self.states))["rng"]
        _begin(self.states)
        self.look()

    def look(self) -> None:
        """Show what `states` now hold."""
        teams = self.states["teams"]
        self.obs[...] = rows(teams["obs"])
        self.mask[...] = teams["mask"]

    def play(self, actions: Array, active: Array | None = None) -> Round:
        active = self._everyone if active is None else active
        now = self.obs, self.mask, self._terms
        _play(self.states, self._weights, actions, active, now, self._round[:7])
        return self._round


@jit
def _begin(states: Array) -> None:
    for n in range(len(states)):
        rules.begin(states[n])


@jit
def _play(
    states: Array,
    weights: Array,
    actions: Array,
    active: Array,
    now: tuple[Any, ...],
    played: tuple[Any, ...],
) -> None:
    obs, mask, terms = now
    reward, terminated, truncated, over, last_obs, last_mask, stats = played
    for n in range(len(states)):
        match, ending = states[n], (False, False)
        if active[n]:
            for side in range(2):
                copy(actions[n, side], match.teams[side].action)
            ending = rules.play(match)
        over[n] = ending[0] or ending[1]
        for side in range(2):
            team = match.teams[side]
            terminated[n, side], truncated[n, side] = ending
            reward[n, side] = rules.reward(team, weights) * active[n]
            for term in range(len(weights)):
                terms[n, side, term] = weights[term] * flat(team.tally).row[term]
            if over[n]:
                rules.write_stats(team, weights, stats[n, side])
                copy(flat(team.obs).row, last_obs[n, side])
                copy(team.mask, last_mask[n, side])
        if over[n]:
            rules.begin(match)
        for side in range(2):
            copy(flat(match.teams[side].obs).row, obs[n, side])
            copy(match.teams[side].mask, mask[n, side])
