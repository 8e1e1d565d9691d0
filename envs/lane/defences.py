"""What minions and structures do in a step. Points are in `team`'s frame."""

from rlcore.interfaces import Record
from rlcore.native.jit import jit

from . import constants as c
from .geometry import distance, draws_tower_fire, structure_x


@jit
def minions_fight(team: Record, foe: Record) -> None:
    """Each hits the enemy's foremost minion, or else a structure, or else the hero, if in reach."""
    structure = structure_x(foe)
    for slot in range(c.MINION_SLOTS):
        minion = team.minions[slot]
        if not minion.alive:
            continue
        minion.fighting = 1
        if foe.front >= 0 and -foe.minions[foe.front].x - minion.x <= c.MINION_REACH:
            foe.minions[foe.front].health -= c.MINION_DAMAGE
        elif structure - minion.x <= c.MINION_REACH:
            foe.structure_wounds += c.MINION_STRUCTURE_DAMAGE
        elif distance(foe.hero, -minion.x, c.MINION_ROWS[slot]) <= c.MINION_REACH:
            foe.hero_wounds += c.MINION_DAMAGE
        else:
            minion.fighting = 0


@jit
def tower_shoots(team: Record, foe: Record) -> None:
    if team.tower_health == 0 or team.tower_cooldown:
        return
    events = team.events
    if draws_tower_fire(foe, team):
        foe.hero_wounds += c.TOWER_HERO_DAMAGE
        events.tower_shot, events.shot_x, events.shot_y = c.HERO, -foe.hero.x, foe.hero.y
    elif foe.escort:
        minion = foe.minions[foe.front]
        minion.health -= c.TOWER_MINION_DAMAGE
        events.tower_shot = c.MINION
        events.shot_x, events.shot_y = -minion.x, c.MINION_ROWS[foe.front]
    else:
        return
    team.tower_cooldown = c.TOWER_COOLDOWN


@jit
def settle_minions(team: Record, time: int) -> None:
    """The dead leave, the idle march, and a wave that is due fills free slots."""
    due = c.WAVE_SIZE if time % c.WAVE_STEPS == 0 else 0
    for slot in range(c.MINION_SLOTS):
        minion = team.minions[slot]
        if minion.health > 0:
            minion.x += 0.0 if minion.fighting else c.MINION_SPEED
        elif due:
            due -= 1
            minion.x, minion.health = c.CRYSTAL_X + due * c.WAVE_SPACING, c.MINION_HEALTH
            minion.alive, minion.fighting = 1, 0
        else:
            minion.x, minion.health, minion.alive, minion.fighting = 0.0, 0.0, 0, 0


@jit
def settle_structures(team: Record, foe: Record, time: int) -> None:
    """The tower takes this step's wounds; once it is down, the crystal does."""
    team.tower_cooldown = max(team.tower_cooldown - 1, 0)
    team.tower_anger = max(team.tower_anger - 1, 0)
    damage = team.structure_wounds * (1.0 + time / c.STEPS_FOR_DOUBLE_SIEGE)
    if team.tower_health > 0:
        team.structure_wounds = min(damage, team.tower_health)
        team.tower_health -= team.structure_wounds
        foe.tally.tower = team.tower_health == 0
    else:
        team.structure_wounds = min(damage * c.CRYSTAL_FRAILTY, team.crystal_health)
        team.crystal_health -= team.structure_wounds
