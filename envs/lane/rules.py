"""One step of a match.

Both sides go through each phase before either begins the next, and no phase reads what the other
side writes in it. So neither side has an edge from going first.
"""

import numpy as np

from rlcore.interfaces import Array, Record
from rlcore.native.jit import jit
from rlcore.native.random import uniform

from . import constants as c
from .defences import minions_fight, settle_minions, settle_structures, tower_shoots
from .geometry import draws_tower_fire, in_tower_range
from .hero import attack_and_cast, drop_blast, fly_bolt, move, send_home, settle_hero
from .state import REWARD_TERMS, TALLY_NAMES, flat
from .view import look

STAT_NAMES = (
    "win_rate",
    "loss_rate",
    "kills",
    "deaths",
    "towers",
    "last_hits",
    "tower_range_steps",
    "tower_dive_steps",
    "illegal_actions",
    *(f"reward/{term}" for term in REWARD_TERMS),
)
STATISTICS = len(STAT_NAMES)
_TALLIES, _TERMS, _HEADS = len(TALLY_NAMES), len(REWARD_TERMS), len(c.HEADS)


@jit
def begin(match: Record) -> None:
    match.time = 0
    for side in range(2):
        match.dice[side].rng = np.uint64(uniform(match) * 2.0**53)
        match.choices[side].rng = np.uint64(uniform(match) * 2.0**53)
        team = match.teams[side]
        _clear(team)
        team.hero.health = team.hero.mana = team.tower_health = team.crystal_health = c.FULL
        send_home(team.hero)
        settle_minions(team, match.time)
    look(match)


@jit
def play(match: Record) -> tuple[bool, bool]:
    """Carry out each team's `action`. Returns (terminated, truncated)."""
    teams = match.teams
    match.time += 1
    for side in range(2):
        _prepare(teams[side])
    for side in range(2):
        attack_and_cast(teams[side], teams[1 - side], match.dice[side])
    for side in range(2):
        move(teams[side])
    for side in range(2):
        fly_bolt(teams[side], teams[1 - side])
        drop_blast(teams[side], teams[1 - side])
    for side in range(2):
        team, foe = teams[side], teams[1 - side]
        minions_fight(team, foe)
        tower_shoots(team, foe)
        team.tally.tower_range = in_tower_range(team, foe)
        team.tally.tower_dive = draws_tower_fire(team, foe)
    for side in range(2):
        settle_hero(teams[side], match.time)
        settle_minions(teams[side], match.time)
        settle_structures(teams[side], teams[1 - side], match.time)
    for side in range(2):
        _score(teams[side], teams[1 - side])
    look(match)
    terminated = teams[0].crystal_health == 0 or teams[1].crystal_health == 0
    return terminated, match.time >= c.TIME_LIMIT and not terminated


@jit
def reward(team: Record, weights: Array) -> float:
    """The last step's reward, for `weights` in the order of `REWARD_TERMS`."""
    total = 0.0
    for term in range(_TERMS):
        total += weights[term] * flat(team.tally).row[term]
    return total


@jit
def write_stats(team: Record, weights: Array, stats: Array) -> None:
    """Fill `stats` in the order of `STAT_NAMES`."""
    totals = team.totals
    stats[0], stats[1] = totals.win > 0, totals.win < 0
    stats[2], stats[3] = totals.kill, totals.death
    stats[4], stats[5] = totals.tower, totals.last_hit
    stats[6], stats[7], stats[8] = totals.tower_range, totals.tower_dive, totals.illegal
    for term in range(_TERMS):
        stats[STATISTICS - _TERMS + term] = weights[term] * flat(totals).row[term]


@jit
def _prepare(team: Record) -> None:
    """Forget the last step, and turn each illegal value of the action into doing nothing."""
    _clear(team.tally)
    _clear(team.events)
    team.hero_wounds = team.structure_wounds = 0.0
    for head in range(_HEADS):
        value = team.action[head]
        if not (0 <= value < c.HEAD_SIZES[head] and team.mask[c.MASK_STARTS[head] + value]):
            team.action[head] = c.NOTHING
            team.tally.illegal += 1


@jit
def _score(team: Record, foe: Record) -> None:
    tally = team.tally
    tally.kill = foe.tally.death
    tally.win = int(foe.crystal_health == 0) - int(team.crystal_health == 0)
    tally.structure_damage = foe.structure_wounds - team.structure_wounds
    tally.hero_damage = foe.hero_wounds
    tally.hanging_back = max(-c.TOWER_X - team.hero.x, 0.0) / c.HALF_LENGTH
    for index in range(_TALLIES):
        flat(team.totals).row[index] += flat(tally).row[index]


@jit
def _clear(record: Record) -> None:
    row = flat(record).row
    for index in range(len(row)):
        row[index] = 0
