"""The numbers of the game. Times are in steps, and rates are per step.

Each side measures x from mid-lane towards the enemy, so the same numbers describe both. The other
side's point (x, y) is (-x, y) in one's own frame.
"""

STEPS_PER_SECOND = 10
TIME_LIMIT = 1800

# The map
HALF_LENGTH = 26.0
HALF_WIDTH = 4.0
SPAWN_X = -24.0
BASE_EDGE = -22.0  # the base is everything behind this line
FARTHEST_X = 19.0  # keeps a hero out of the enemy's base
CRYSTAL_X = -18.5
TOWER_X = -10.5

# Heroes. Mana and structures' health are on the same scale as a hero's health.
FULL = 100.0
HERO_RADIUS = 0.8
HERO_SPEED = 0.4
HEALTH_REGEN = 0.03
MANA_REGEN = 0.25
BASE_REGEN = 4.0
RESPAWN_STEPS = 90
RESPAWN_GROWTH = 0.14  # more steps dead for each step of the match so far
GOLD_PER_LAST_HIT = 10.0
GOLD_FOR_DOUBLE_DAMAGE = 400.0

ATTACK_RANGE = 4.0
ATTACK_COOLDOWN = 8
ATTACK_DAMAGE = 5.0
CRIT_CHANCE = 0.2
CRIT_FACTOR = 2.0
STRUCTURE_FACTOR = 1.2  # on a basic attack against a structure

SKILL_RANGE = 8.0
BOLT_DAMAGE = 14.0
BOLT_MANA = 25.0
BOLT_COOLDOWN = 40
BOLT_SPEED = 1.2
BOLT_STEPS = 7

ULTIMATE_DAMAGE = 30.0
ULTIMATE_MANA = 45.0
ULTIMATE_COOLDOWN = 300
ULTIMATE_DELAY = 6
ULTIMATE_RADIUS = 2.8  # too wide to walk out of in time, but not to flash out of

FLASH_DISTANCE = 4.0
FLASH_COOLDOWN = 300

RECALL_STEPS = 25
RECALL_HEALTH = 60.0  # only a hero with less than this may recall

# Minions. Each slot has its own row, along which its minion marches.
MINION_ROWS = (0.4, -1.2, 2.0, -0.4, 1.2, -2.0)
MINION_SLOTS = len(MINION_ROWS)
WAVE_SIZE = 3
WAVE_STEPS = 100
WAVE_SPACING = 0.6
MINION_HEALTH = 15.0
MINION_RADIUS = 0.5
MINION_SPEED = 0.25
MINION_REACH = 2.5
MINION_DAMAGE = 0.18
MINION_STRUCTURE_DAMAGE = 0.15

# Structures
STRUCTURE_RADIUS = 1.2  # a hero's attack need only reach the edge
TOWER_RANGE = 6.0
TOWER_COOLDOWN = 10
TOWER_MINION_DAMAGE = 6.0
TOWER_HERO_DAMAGE = 18.0
TOWER_ANGER_STEPS = 20
CRYSTAL_FRAILTY = 2.0  # a crystal takes this many times what a tower would
STEPS_FOR_DOUBLE_SIEGE = 500  # structures take more and more damage, so that matches end

# Actions. The first value of each head does nothing, and is always legal.
HEADS = {
    "move": (
        "stay",
        "forward",
        "forward_up",
        "up",
        "back_up",
        "back",
        "back_down",
        "down",
        "forward_down",
    ),
    "attack": ("hold", "attack"),
    "skill": ("none", "bolt", "ultimate", "flash", "recall"),
    "target": ("none", "hero", "minion", "structure"),
}
HEAD_SIZES = tuple(len(values) for values in HEADS.values())
MOVE, ATTACK, SKILL, TARGET = range(len(HEADS))
MASK_STARTS = tuple(sum(HEAD_SIZES[:head]) for head in range(len(HEADS)))
MASK_WIDTH = sum(HEAD_SIZES)

NOTHING = 0
FORWARD, FORWARD_UP, UP, BACK_UP, BACK, BACK_DOWN, DOWN, FORWARD_DOWN = range(1, 9)
BOLT, ULTIMATE, FLASH, RECALL = range(1, 5)
HERO, MINION, STRUCTURE = range(1, 4)

_SLANT = 0.5**0.5
MOVE_X = (0.0, 1.0, _SLANT, 0.0, -_SLANT, -1.0, -_SLANT, 0.0, _SLANT)
MOVE_Y = (0.0, 0.0, _SLANT, 1.0, _SLANT, 0.0, -_SLANT, -1.0, -_SLANT)

SIDES = ("blue", "red")
