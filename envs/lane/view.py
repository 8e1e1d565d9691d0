"""What each side sees and may do: its observation (`team.obs`) and its mask (`team.mask`)."""

from rlcore.interfaces import Record
from rlcore.native.jit import jit

from . import constants as c
from .geometry import distance, draws_tower_fire, power, reaches_hero, structure_x

NEARBY = 10.0  # relative distances are in this unit, and are clipped to -1..1
_LONGEST_RESPAWN = c.RESPAWN_STEPS + c.RESPAWN_GROWTH * c.TIME_LIMIT
_MOVES, _ATTACKS, _SKILLS, _TARGETS = c.MASK_STARTS


@jit
def look(match: Record) -> None:
    """Bring all that is derived from the position up to date, for both sides."""
    for side in range(2):
        survey(match.teams[side], match.teams[1 - side])
    for side in range(2):
        team, foe = match.teams[side], match.teams[1 - side]
        _write_mask(team, foe)
        for seen in range(2):
            out, subject = (team.obs.own, team) if seen == 0 else (team.obs.enemy, foe)
            _describe(out, subject, 1.0 - 2.0 * seen, team.hero.x)
        _relate(team, foe, match.time)


@jit
def survey(team: Record, foe: Record) -> None:
    front, prey, escort = -1, -1, 0
    escort_line = structure_x(foe) - c.TOWER_RANGE
    for slot in range(c.MINION_SLOTS):
        own, other = team.minions[slot], foe.minions[slot]
        if own.alive:
            escort += own.x >= escort_line
            if front < 0 or own.x > team.minions[front].x:
                front = slot
        if (
            other.alive
            and distance(team.hero, -other.x, c.MINION_ROWS[slot]) <= c.ATTACK_RANGE
            and (prey < 0 or other.health < foe.minions[prey].health)
        ):
            prey = slot
    team.front, team.prey, team.escort = front, prey, escort


@jit
def _write_mask(team: Record, foe: Record) -> None:
    hero, mask = team.hero, team.mask
    free = hero.respawn == 0 and hero.recall == 0
    for index in range(_MOVES, _ATTACKS):
        mask[index] = free
    mask[_MOVES] = mask[_ATTACKS] = mask[_SKILLS] = mask[_TARGETS] = True
    mask[_ATTACKS + 1] = free and hero.attack_cooldown == 0

    mask[_SKILLS + c.BOLT] = free and hero.bolt_cooldown == 0 and hero.mana >= c.BOLT_MANA
    ultimate_ready = hero.ultimate_cooldown == 0 and hero.mana >= c.ULTIMATE_MANA
    mask[_SKILLS + c.ULTIMATE] = free and ultimate_ready
    mask[_SKILLS + c.FLASH] = free and hero.flash_cooldown == 0
    mask[_SKILLS + c.RECALL] = free and hero.health < c.RECALL_HEALTH and hero.x > c.BASE_EDGE

    mask[_TARGETS + c.HERO] = free and reaches_hero(hero, foe, c.SKILL_RANGE)
    mask[_TARGETS + c.MINION] = free and team.prey >= 0
    structure_gap = distance(hero, structure_x(foe), 0.0) - c.STRUCTURE_RADIUS
    # Without the escort, the best play is to ignore the lane and race to the crystal alone.
    mask[_TARGETS + c.STRUCTURE] = free and team.escort > 0 and structure_gap <= c.ATTACK_RANGE


@jit
def _describe(out: Record, team: Record, sign: float, viewer_x: float) -> None:
    """Everything about one team. `sign` turns its x into the viewer's."""
    hero, bolt, blast = team.hero, team.bolt, team.blast
    along, across = sign * (1 / c.HALF_LENGTH), 1 / c.HALF_WIDTH
    out.x, out.y = hero.x * along, hero.y * across
    out.vx, out.vy = hero.vx * sign * (1 / c.HERO_SPEED), hero.vy * (1 / c.HERO_SPEED)
    out.health, out.mana = hero.health * (1 / c.FULL), hero.mana * (1 / c.FULL)
    out.gold = hero.gold * (1 / c.GOLD_FOR_DOUBLE_DAMAGE)
    out.attack_cooldown = hero.attack_cooldown * (1 / c.ATTACK_COOLDOWN)
    out.bolt_cooldown = hero.bolt_cooldown * (1 / c.BOLT_COOLDOWN)
    out.ultimate_cooldown = hero.ultimate_cooldown * (1 / c.ULTIMATE_COOLDOWN)
    out.flash_cooldown = hero.flash_cooldown * (1 / c.FLASH_COOLDOWN)
    out.recall = hero.recall * (1 / c.RECALL_STEPS)
    out.respawn = hero.respawn * (1 / _LONGEST_RESPAWN)

    shown = 1.0 if bolt.timer else 0.0
    out.bolt_x, out.bolt_y = shown * bolt.x * along, shown * bolt.y * across
    out.bolt_vx = shown * bolt.vx * sign * (1 / c.BOLT_SPEED)
    out.bolt_vy = shown * bolt.vy * (1 / c.BOLT_SPEED)
    out.bolt_timer = bolt.timer * (1 / c.BOLT_STEPS)
    shown = 1.0 if blast.timer else 0.0
    out.blast_x, out.blast_y = shown * blast.x * along, shown * blast.y * across
    out.blast_timer = blast.timer * (1 / c.ULTIMATE_DELAY)

    out.tower_health = team.tower_health * (1 / c.FULL)
    out.tower_cooldown = team.tower_cooldown * (1 / c.TOWER_COOLDOWN)
    out.tower_anger = team.tower_anger * (1 / c.TOWER_ANGER_STEPS)
    out.crystal_health = team.crystal_health * (1 / c.FULL)

    count = 0
    for slot in range(c.MINION_SLOTS):
        minion = team.minions[slot]
        out.minion_x[slot] = minion.x * along
        out.minion_health[slot] = minion.health * (1 / c.MINION_HEALTH)
        count += minion.alive
    out.minions = count * (1 / c.MINION_SLOTS)
    front_x = team.minions[team.front].x if count else c.CRYSTAL_X  # where the next wave starts
    out.front_dx = _nearby(sign * front_x - viewer_x)


@jit
def _relate(team: Record, foe: Record, time: int) -> None:
    """The clock, and what a player would work out from the rest at a glance."""
    view, hero, enemy = team.obs, team.hero, foe.hero
    view.time = time * (1 / c.TIME_LIMIT)
    view.wave_timer = 1.0 - time % c.WAVE_STEPS * (1 / c.WAVE_STEPS)

    gap = distance(hero, -enemy.x, enemy.y) if enemy.respawn == 0 else NEARBY
    view.enemy_dx, view.enemy_dy = _nearby(-enemy.x - hero.x), _nearby(enemy.y - hero.y)
    view.enemy_distance, view.enemy_in_reach = _nearby(gap), gap <= c.ATTACK_RANGE

    prey_health = foe.minions[team.prey].health if team.prey >= 0 else 0.0
    view.prey_health = prey_health * (1 / c.MINION_HEALTH)
    view.last_hit_ready = 0 < prey_health <= c.ATTACK_DAMAGE * power(hero)
    view.structure_dx = _nearby(structure_x(foe) - hero.x)
    view.structure_in_reach = team.mask[_TARGETS + c.STRUCTURE]

    margin = distance(hero, -c.TOWER_X, 0.0) - c.TOWER_RANGE
    view.tower_margin = _nearby(margin) if foe.tower_health > 0 else 1.0
    view.escort = team.escort * (1 / c.MINION_SLOTS)
    view.tower_on_me = draws_tower_fire(team, foe)

    bolt, blast = foe.bolt, foe.blast
    view.bolt_threat = 0.0
    if bolt.timer:
        dx, dy = -hero.x - bolt.x, hero.y - bolt.y  # in the bolt's own frame
        ahead = (dx * bolt.vx + dy * bolt.vy) * (1 / c.BOLT_SPEED)
        aside = (dy * bolt.vx - dx * bolt.vy) * (1 / c.BOLT_SPEED)
        if 0 < ahead <= c.BOLT_SPEED * bolt.timer + c.HERO_RADIUS and abs(aside) <= c.HERO_RADIUS:
            # The sign is the shorter way out. Dead centre, rounding must not pick it.
            view.bolt_threat = -1.0 if aside * bolt.vx < -1e-3 else 1.0
    view.in_blast = blast.timer > 0 and distance(blast, -hero.x, hero.y) <= c.ULTIMATE_RADIUS


@jit
def _nearby(length: float) -> float:
    return min(max(length * (1 / NEARBY), -1.0), 1.0)
