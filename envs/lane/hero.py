"""What a hero does in a step. Points are in the frame of its `team`; `foe` is the other."""

from rlcore.interfaces import Record
from rlcore.native.jit import jit
from rlcore.native.random import uniform

from . import constants as c
from .geometry import distance, in_tower_range, power, reaches_hero, structure_x

_BOLT_HOPS = 3  # a step; one long hop could jump over a minion


@jit
def attack_and_cast(team: Record, foe: Record, dice: Record) -> None:
    """Both heroes do this before either moves, so each aims at what it saw."""
    hero, target, skill = team.hero, team.action[c.TARGET], team.action[c.SKILL]
    x, y = hero.x + c.ATTACK_RANGE, hero.y  # with no target, a skill goes straight ahead
    if target == c.HERO:
        x, y = -foe.hero.x, foe.hero.y
    elif target == c.MINION:
        x, y = -foe.minions[team.prey].x, c.MINION_ROWS[team.prey]
    elif target == c.STRUCTURE:
        x, y = structure_x(foe), 0.0
    gap = distance(hero, x, y)

    # Only the enemy hero can be a target from further away than an attack reaches.
    in_reach = gap <= c.ATTACK_RANGE if target == c.HERO else target != c.NOTHING
    if team.action[c.ATTACK] and in_reach:
        crit = uniform(dice) < c.CRIT_CHANCE
        damage = c.ATTACK_DAMAGE * (c.CRIT_FACTOR if crit else 1.0)
        if target == c.HERO:
            _hit_hero(team, foe, damage)
        elif target == c.MINION:
            _hit_minion(team, foe.minions[team.prey], damage)
        else:
            foe.structure_wounds += damage * c.STRUCTURE_FACTOR * power(hero)
        hero.attack_cooldown = c.ATTACK_COOLDOWN
        events = team.events
        events.attacked, events.crit, events.attack_x, events.attack_y = target, crit, x, y

    if skill == c.BOLT:
        hero.mana -= c.BOLT_MANA
        hero.bolt_cooldown = c.BOLT_COOLDOWN
        bolt = team.bolt
        bolt.x, bolt.y, bolt.timer = hero.x, hero.y, c.BOLT_STEPS
        bolt.vx = c.BOLT_SPEED * ((x - hero.x) / gap if gap > 0 else 1.0)
        bolt.vy = c.BOLT_SPEED * ((y - hero.y) / gap if gap > 0 else 0.0)
    elif skill == c.ULTIMATE:
        hero.mana -= c.ULTIMATE_MANA
        hero.ultimate_cooldown = c.ULTIMATE_COOLDOWN
        team.blast.x, team.blast.y, team.blast.timer = x, y, c.ULTIMATE_DELAY
    elif skill == c.FLASH:
        hero.flash_cooldown = c.FLASH_COOLDOWN
    elif skill == c.RECALL:
        hero.recall = c.RECALL_STEPS


@jit
def move(team: Record) -> None:
    hero, direction = team.hero, team.action[c.MOVE]
    length = 0.0 if hero.recall else c.HERO_SPEED
    hero.vx, hero.vy = length * c.MOVE_X[direction], length * c.MOVE_Y[direction]
    if team.action[c.SKILL] == c.FLASH:
        length = c.FLASH_DISTANCE
        direction = c.BACK if direction == c.NOTHING else direction
    hero.x = min(max(hero.x + length * c.MOVE_X[direction], -c.HALF_LENGTH), c.FARTHEST_X)
    hero.y = min(max(hero.y + length * c.MOVE_Y[direction], -c.HALF_WIDTH), c.HALF_WIDTH)


@jit
def fly_bolt(team: Record, foe: Record) -> None:
    """A bolt stops at the first enemy unit that it touches."""
    bolt = team.bolt
    if not bolt.timer:
        return
    bolt.timer -= 1
    for _ in range(_BOLT_HOPS):
        bolt.x += bolt.vx / _BOLT_HOPS
        bolt.y += bolt.vy / _BOLT_HOPS
        if reaches_hero(bolt, foe, c.HERO_RADIUS):
            _hit_hero(team, foe, c.BOLT_DAMAGE)
            bolt.timer, team.events.bolt_hit = 0, 1
            return
        for slot in range(c.MINION_SLOTS):
            minion = foe.minions[slot]
            if minion.alive and distance(bolt, -minion.x, c.MINION_ROWS[slot]) <= c.MINION_RADIUS:
                _hit_minion(team, minion, c.BOLT_DAMAGE)
                bolt.timer = 0
                return


@jit
def drop_blast(team: Record, foe: Record) -> None:
    """The ultimate lands after a delay, on every enemy unit under it."""
    blast = team.blast
    team.events.blast_landed = blast.timer == 1
    blast.timer = max(blast.timer - 1, 0)
    if not team.events.blast_landed:
        return
    if reaches_hero(blast, foe, c.ULTIMATE_RADIUS):
        _hit_hero(team, foe, c.ULTIMATE_DAMAGE)
        team.events.blast_hit = 1
    for slot in range(c.MINION_SLOTS):
        minion = foe.minions[slot]
        if distance(blast, -minion.x, c.MINION_ROWS[slot]) <= c.ULTIMATE_RADIUS:
            _hit_minion(team, minion, c.ULTIMATE_DAMAGE)


@jit
def settle_hero(team: Record, time: int) -> None:
    """Take this step's wounds, then die, respawn, recall or recover."""
    hero = team.hero
    health = hero.health
    hero.attack_cooldown = max(hero.attack_cooldown - 1, 0)
    hero.bolt_cooldown = max(hero.bolt_cooldown - 1, 0)
    hero.ultimate_cooldown = max(hero.ultimate_cooldown - 1, 0)
    hero.flash_cooldown = max(hero.flash_cooldown - 1, 0)

    team.hero_wounds = min(team.hero_wounds, hero.health)
    hero.health -= team.hero_wounds
    if hero.respawn:
        hero.respawn -= 1
        if hero.respawn == 0:
            hero.health = hero.mana = c.FULL
    elif hero.health == 0:
        team.tally.death = 1
        hero.respawn = c.RESPAWN_STEPS + int(c.RESPAWN_GROWTH * time)
        send_home(hero)
    else:
        at_home = hero.x <= c.BASE_EDGE
        hero.health = min(hero.health + (c.BASE_REGEN if at_home else c.HEALTH_REGEN), c.FULL)
        hero.mana = min(hero.mana + (c.BASE_REGEN if at_home else c.MANA_REGEN), c.FULL)
        if team.hero_wounds > 0:
            hero.recall = 0
        elif hero.recall == 1:
            team.events.recalled = 1
            send_home(hero)
        elif hero.recall:
            hero.recall -= 1
    team.tally.hp = hero.health - health


@jit
def send_home(hero: Record) -> None:
    hero.x, hero.y, hero.vx, hero.vy, hero.recall = c.SPAWN_X, 0.0, 0.0, 0.0, 0


@jit
def _hit_hero(team: Record, foe: Record, damage: float) -> None:
    foe.hero_wounds += damage * power(team.hero)
    if in_tower_range(team, foe):
        foe.tower_anger = c.TOWER_ANGER_STEPS


@jit
def _hit_minion(team: Record, minion: Record, damage: float) -> None:
    if minion.health > 0:
        minion.health -= damage * power(team.hero)
        if minion.health <= 0:
            team.tally.last_hit += 1
            team.hero.gold += c.GOLD_PER_LAST_HIT
