"""Small facts about a position that the rules and the observation share.

`team` and `foe` are `TEAM` records, and points are in `team`'s frame.
"""

import math

from rlcore.interfaces import Record
from rlcore.native.jit import jit

from . import constants as c


@jit
def distance(hero: Record, x: float, y: float) -> float:
    return math.sqrt((hero.x - x) ** 2 + (hero.y - y) ** 2)


@jit
def reaches_hero(source: Record, foe: Record, reach: float) -> bool:
    """Whether the enemy hero is alive and within `reach` of a hero or a projectile."""
    return foe.hero.respawn == 0 and distance(source, -foe.hero.x, foe.hero.y) <= reach


@jit
def structure_x(foe: Record) -> float:
    """Where the enemy structure that can be hit stands: the tower, and after it the crystal."""
    return -c.TOWER_X if foe.tower_health > 0 else -c.CRYSTAL_X


@jit
def power(hero: Record) -> float:
    """The factor on all damage that a hero deals."""
    return 1.0 + hero.gold / c.GOLD_FOR_DOUBLE_DAMAGE


@jit
def in_tower_range(team: Record, foe: Record) -> bool:
    alive = team.hero.respawn == 0
    return alive and foe.tower_health > 0 and distance(team.hero, -c.TOWER_X, 0.0) <= c.TOWER_RANGE


@jit
def draws_tower_fire(team: Record, foe: Record) -> bool:
    """Whether the enemy tower would shoot the hero: it prefers minions, unless it is angry."""
    return in_tower_range(team, foe) and (foe.tower_anger > 0 or team.escort == 0)
