"""The scripted opponents: one way of playing, at three levels of skill.

A script is a function of the observation, the mask and a random stream, just as an agent is.
"""

import numpy as np

from rlcore.games import Player
from rlcore.interfaces import Array, Record
from rlcore.native.jit import jit
from rlcore.native.random import uniform

from . import constants as c
from .state import VIEW
from .view import NEARBY

STYLE = np.dtype(
    [
        ("alertness", "f8"),  # the chance, each step, of attacking or casting when it could
        ("reflexes", "f8"),  # the chance, each step, of dodging a bolt or flashing out of a blast
        ("retreat_health", "f8"),  # it goes home below this share of its health
        ("boldness", "f8"),  # it starts a fight unless it is further behind than this
        ("ultimate_health", "f8"),  # it casts the ultimate on an enemy below this share
        ("patience", "f8"),  # 1 if it waits for last hits, 0 if it hits minions whenever it can
    ]
)
STYLES = {
    "easy": (0.1, 0.0, 0.15, -0.4, 0.0, 0.0),
    "normal": (0.3, 0.1, 0.3, -0.15, 0.5, 1.0),
    "hard": (0.8, 0.4, 0.3, -0.1, 0.7, 1.0),
}
_MOVES, _ATTACKS, _SKILLS, _TARGETS = c.MASK_STARTS
_STANDOFF = 3.2  # inside its own attack range, outside a minion's reach


class Script(Player):
    """A scripted player with an agent's `choose`, so that it can play wherever an agent can."""

    def __init__(self, name: str) -> None:
        self.style = np.array([STYLES[name]], STYLE)

    def choose(
        self,
        obs: Array,
        mask: Array,
        rng: Array,
        greedy: bool = False,
        *,
        memory: Array | None = None,
    ) -> Array:
        """Actions [N, H] for obs [N, W] and mask [N, M]. A script has no greedy form."""
        views = np.ascontiguousarray(obs, np.float32).view(VIEW)[:, 0]
        actions = np.zeros((len(obs), len(c.HEADS)), np.int64)
        _decide_all(self.style, views, np.ascontiguousarray(mask, np.uint8), rng, actions)
        return actions.astype(np.float32)


@jit
def _decide_all(style: Array, views: Array, mask: Array, rng: Array, actions: Array) -> None:
    for n in range(len(views)):
        decide(style[0], views[n], mask[n], rng[n], actions[n])


@jit
def decide(style: Record, view: Record, mask: Array, stream: Record, action: Array) -> None:
    """Fill `action` [H] with legal values."""
    own, enemy = view.own, view.enemy
    alert, quick = uniform(stream) < style.alertness, uniform(stream) < style.reflexes
    x = own.x * c.HALF_LENGTH
    enemy_near = mask[_TARGETS + c.HERO]
    lead = own.health * (1 + own.gold) - enemy.health * (1 + enemy.gold)
    finishing = enemy_near and enemy.health < 0.5 * own.health
    fleeing = own.health < style.retreat_health and not finishing
    under_tower = view.tower_margin < 0

    dx, dy = _lane_position(view), -own.y * c.HALF_WIDTH
    if fleeing or view.tower_on_me or (x <= c.BASE_EDGE and own.health < 0.9):
        dx = -NEARBY
    elif enemy_near and lead > -style.boldness and view.tower_margin * NEARBY > 1:
        dx, dy = view.enemy_dx * NEARBY - _STANDOFF, view.enemy_dy * NEARBY
    if quick and view.bolt_threat:
        dx, dy = 0.0, view.bolt_threat * NEARBY

    target = c.NOTHING
    if view.last_hit_ready:
        target = c.MINION
    elif view.enemy_in_reach and not under_tower:
        target = c.HERO
    elif view.structure_in_reach:
        target = c.STRUCTURE
    elif view.prey_health and not (style.patience and enemy_near and view.prey_health < 0.7):
        target = c.MINION

    skill = c.NOTHING
    if view.in_blast and quick:
        skill, dx, dy = c.FLASH, -NEARBY, 0.0
    elif fleeing and view.enemy_distance == 1 and enemy.front_dx * NEARBY > 6 and not under_tower:
        skill = c.RECALL
    elif alert and enemy_near and (finishing or not under_tower):
        if enemy.health < style.ultimate_health and mask[_SKILLS + c.ULTIMATE]:
            skill, target = c.ULTIMATE, c.HERO
        elif mask[_SKILLS + c.BOLT]:
            skill, target = c.BOLT, c.HERO

    action[c.MOVE], action[c.ATTACK] = _direction(dx, dy), alert
    action[c.SKILL], action[c.TARGET] = skill, target
    for head in range(len(action)):
        if not mask[c.MASK_STARTS[head] + action[head]]:
            action[head] = c.NOTHING


@jit
def _lane_position(view: Record) -> float:
    """How far ahead its place in the lane is: behind its own wave, and short of the enemy's."""
    x = view.own.x * c.HALF_LENGTH
    dx = max(view.own.front_dx * NEARBY - 0.5, c.TOWER_X + 2 - x)
    dx = min(dx, view.enemy.front_dx * NEARBY - _STANDOFF if view.enemy.minions else NEARBY)
    dx = min(dx, view.structure_dx * NEARBY - _STANDOFF)
    tower_busy = view.escort > 0 and not view.enemy.tower_anger
    if view.enemy.tower_health and not tower_busy:
        dx = min(dx, view.structure_dx * NEARBY - c.TOWER_RANGE - 1)
    return dx


@jit
def _direction(dx: float, dy: float) -> int:
    """The move that best covers (dx, dy), or none if that is within a stride."""
    best, covered = c.NOTHING, c.HERO_SPEED
    for direction in range(1, len(c.MOVE_X)):
        length = dx * c.MOVE_X[direction] + dy * c.MOVE_Y[direction]
        if length > covered:
            best, covered = direction, length
    return best
