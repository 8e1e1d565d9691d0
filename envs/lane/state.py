"""The records that hold a match. A match is one `MATCH` record and nothing else.

Every position in a `TEAM` is in that team's own frame (see constants.py).
"""

from typing import Any

import numba
import numpy as np

from rlcore.interfaces import Array
from rlcore.native.jit import intrinsic
from rlcore.native.random import STREAM

from .constants import HEADS, MASK_WIDTH, MINION_SLOTS


def _fields(dtype: str, names: str) -> list[tuple[str, str]]:
    return [(name, dtype) for name in names.split()]


def _leaf_names(dtype: np.dtype, name: str = "") -> list[str]:
    if dtype.shape:
        return [f"{name}.{index}" for index in range(dtype.shape[0])]
    if not dtype.names:
        return [name]
    prefix = f"{name}." if name else ""
    return [leaf for field in dtype.names for leaf in _leaf_names(dtype[field], prefix + field)]


def _row_type(record: np.dtype) -> np.dtype:
    scalar = record
    while scalar.names:
        scalar = scalar[0].base
    return np.dtype((scalar, (record.itemsize // scalar.itemsize,)))


def rows(records: Array) -> Array:
    """Records [...] whose fields share one type, such as observations, viewed as [..., fields]."""
    return records.view(_row_type(records.dtype))


@intrinsic
def flat(typing_context: Any, record: Any) -> Any:
    """`rows` for compiled code: `flat(record).row` is the record's memory as one vector."""
    same_bytes = numba.from_dtype(np.dtype([("row", _row_type(record.dtype))]))
    return same_bytes(record), lambda context, builder, signature, arguments: arguments[0]


# The observation. docs/lane.md says what each entry means.
_TEAM_VIEW = np.dtype(
    [
        *_fields("f4", "x y vx vy health mana gold"),
        *_fields("f4", "attack_cooldown bolt_cooldown ultimate_cooldown flash_cooldown"),
        *_fields("f4", "recall respawn"),
        *_fields("f4", "bolt_x bolt_y bolt_vx bolt_vy bolt_timer blast_x blast_y blast_timer"),
        *_fields("f4", "tower_health tower_cooldown tower_anger crystal_health"),
        ("minion_x", "f4", (MINION_SLOTS,)),
        ("minion_health", "f4", (MINION_SLOTS,)),
        *_fields("f4", "minions front_dx"),
    ]
)
VIEW = np.dtype(
    [
        ("own", _TEAM_VIEW),
        ("enemy", _TEAM_VIEW),
        *_fields("f4", "time wave_timer"),
        *_fields("f4", "enemy_dx enemy_dy enemy_distance enemy_in_reach"),
        *_fields("f4", "prey_health last_hit_ready structure_dx structure_in_reach"),
        *_fields("f4", "tower_margin escort tower_on_me bolt_threat in_blast"),
    ]
)
OBSERVATION_NAMES = tuple(_leaf_names(VIEW))

# What one step did for one side. The reward is the weighted sum of the first group.
REWARD_TERMS = (
    "kill",
    "death",
    "tower",
    "last_hit",
    "hp",
    "tower_range",
    "win",
    "structure_damage",
    "hero_damage",
    "hanging_back",
)
TALLY_NAMES = (*REWARD_TERMS, "tower_dive", "illegal")
TALLY = np.dtype([(name, "f8") for name in TALLY_NAMES])

# What else happened in the last step, for pictures and replays. The rules never read it.
EVENTS = np.dtype(
    [
        ("attacked", "i8"),  # the target value that the basic attack hit, or 0
        ("tower_shot", "i8"),  # likewise for this side's tower
        *_fields("f8", "attack_x attack_y shot_x shot_y"),
        *_fields("i8", "crit bolt_hit blast_landed blast_hit recalled"),  # 0 or 1
    ]
)

HERO_STATE = np.dtype(
    [
        *_fields("f8", "x y vx vy health mana gold"),
        *_fields("i8", "attack_cooldown bolt_cooldown ultimate_cooldown flash_cooldown"),
        *_fields("i8", "recall respawn"),  # steps left; the hero is alive while `respawn` is 0
    ]
)
MINION_STATE = np.dtype([*_fields("f8", "x health"), *_fields("i8", "alive fighting")])
PROJECTILE = np.dtype([*_fields("f8", "x y vx vy"), ("timer", "i8")])  # absent when `timer` is 0

TEAM = np.dtype(
    [
        ("hero", HERO_STATE),
        ("minions", MINION_STATE, (MINION_SLOTS,)),
        ("bolt", PROJECTILE),
        ("blast", PROJECTILE),  # the ultimate, on its way down
        *_fields("f8", "tower_health crystal_health"),
        *_fields("i8", "tower_cooldown tower_anger"),
        # Damage taken in this step, which counts once both sides have dealt theirs.
        *_fields("f8", "hero_wounds structure_wounds"),
        # Worked out from the above after each step, by `view.survey`.
        ("front", "i8"),  # the slot of the foremost minion, or -1
        ("prey", "i8"),  # the slot of the weakest enemy minion in attack range, or -1
        ("escort", "i8"),  # minions within tower range of the enemy's outer structure
        ("obs", VIEW),
        ("mask", "u1", (MASK_WIDTH,)),  # numba has no boolean arrays inside records
        ("action", "i8", (len(HEADS),)),  # as taken in the last step, illegal values zeroed
        ("events", EVENTS),
        ("tally", TALLY),  # of the last step
        ("totals", TALLY),  # of the match
    ],
    align=True,
)

MATCH = np.dtype(
    [
        ("rng", "u8"),  # seeds the streams below for each match
        ("dice", STREAM, (2,)),  # each side's crits
        ("choices", STREAM, (2,)),  # each side's choices, where a script or a saved agent plays it
        ("time", "i8"),
        ("side", "i8"),  # in the one-player form, the index of the player's team
        ("teams", TEAM, (2,)),  # blue, red
    ],
    align=True,
)
