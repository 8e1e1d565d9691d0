"""Three heroes fight three, in fog. The team with more health at the end wins.

At each step a hero moves, or uses a skill on a unit. Each team sees the arena from its own side.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn.functional import one_hot

from .rules import Random, TorchGame

TEAM, HEROES, STEPS = 3, 6, 100
HEALTH, SPEED, SIGHT = 20, 0.08, 0.7  # the arena spans -1..1, and a team shares what it sees
MOVE, STRIKE, BOLT, HEAL = range(4)
REACH = torch.tensor([0, 0.25, 0.6, 0.4])  # of each skill
EFFECT = torch.tensor([0.0, -2, -4, 4])  # on its target's health
COOLDOWN = torch.tensor([0.0, 0, 8, 12])
ANGLES = torch.arange(8) * math.pi / 4
WAYS = torch.cat([torch.zeros(1, 2), torch.stack([ANGLES.cos(), ANGLES.sin()], 1)])
SIDE = torch.tensor([1.0] * TEAM + [-1.0] * TEAM)  # blue, then red
X, Y, DISTANCE, LIFE, IS_ENEMY, BOLT_WAIT, HEAL_WAIT = range(7)  # the columns of a unit


class Fight(NamedTuple):
    position: Tensor  # [B, heroes, 2]
    health: Tensor  # [B, heroes]
    wait: Tensor  # [B, heroes, skills]: steps until each is ready
    shot: Tensor  # [B, heroes, 2]: the last skill and its target, for the picture
    time: Tensor  # [B]


class Skirmish(TorchGame):
    players = ("blue_0", "blue_1", "blue_2", "red_0", "red_1", "red_2")
    teams = (players[:TEAM], players[TEAM:])
    action_space = Dict(skill=Discrete(4), target=Discrete(HEROES), way=Discrete(len(WAYS)))
    head_names = {  # noqa: RUF012
        "skill": ("move", "strike", "bolt", "heal"),
        "target": ("ally 0", "ally 1", "ally 2", "enemy 0", "enemy 1", "enemy 2"),
        "way": ("stay", "E", "NE", "N", "NW", "W", "SW", "S", "SE"),
    }
    critic_only = ("unfogged",)
    frames_per_second = 6
    observation_space = Dict(
        me=Box(-1, 1, (6,)),  # position, health, the waits for bolt and heal, and the time
        units=Box(-3, 3, (HEROES, 7)),  # allies, then enemies
        units_present=MultiBinary(HEROES),
        unfogged=Box(-3, 3, (TEAM, 7)),  # every living enemy
        unfogged_present=MultiBinary(TEAM),
    )

    def reset(self, count: int, random: Random) -> Fight:
        x, y = random.uniform(HEROES, low=-1, high=-0.6) * SIDE, random.uniform(HEROES, low=-1)
        health = torch.full((count, HEROES), float(HEALTH))
        wait, shot = torch.zeros(count, HEROES, 4), torch.zeros(count, HEROES, 2)
        return Fight(torch.stack([x, y], 2), health, wait, shot, torch.zeros(count))

    def step(self, state: Fight, action: dict[str, Tensor], random: Random) -> tuple[Any, ...]:
        skill, alive = action["skill"], state.health > 0
        target = torch.where(SIDE > 0, action["target"], (action["target"] + TEAM) % HEROES)
        change = (one_hot(target, HEROES) * EFFECT[skill][..., None]).sum(1)
        health = (state.health + change).clamp(0, HEALTH) * alive
        position = state.position + SPEED * WAYS[action["way"]] * SIDE[:, None]
        wait = torch.where(one_hot(skill, 4) > 0, COOLDOWN, (state.wait - 1).clamp(min=0))
        shot, time = torch.stack([skill, target], 2).float(), state.time + 1

        wiped_out = (health[:, :TEAM].sum(1) == 0) | (health[:, TEAM:].sum(1) == 0)
        over = wiped_out | (time >= STEPS)
        terms = {
            "damage": lead(health - state.health) / 64,
            "kill": lead((health > 0).float() - alive.float()) / 4,
            "win": lead(health).sign() * over[:, None],
        }
        reward = terms["damage"] + terms["kill"] + terms["win"]
        return Fight(position.clamp(-1, 1), health, wait, shot, time), reward, over, terms

    def observe(self, state: Fight, seat: int) -> dict[str, Tensor]:
        def allies_first(heroes: Tensor) -> Tensor:
            return heroes if seat < TEAM else torch.cat([heroes[:, TEAM:], heroes[:, :TEAM]], 1)

        position = state.position * SIDE[seat]
        offset = position - position[:, seat, None]
        life, wait = state.health[..., None] / HEALTH, state.wait[..., BOLT:] / COOLDOWN[BOLT:]
        is_enemy = torch.zeros_like(life) + (SIDE[seat] != SIDE)[:, None]
        units = allies_first(
            torch.cat([offset, length(offset)[..., None], life, is_enemy, wait], 2)
        )
        present = allies_first(seen_by(state, seat))
        me = [position[:, seat], life[:, seat], wait[:, seat], state.time[:, None] / STEPS]
        return {
            "me": torch.cat(me, 1),
            "units": units * present[..., None],
            "units_present": present,
            "unfogged": units[:, TEAM:],
            "unfogged_present": units[:, TEAM:, LIFE] > 0,
        }

    def action_mask(self, state: Fight, seat: int) -> dict[str, Tensor]:
        return legal_actions(self.observe(state, seat))

    def script(self, obs: Any, mask: dict[str, Tensor], random: Random) -> dict[str, Tensor]:
        """Heal whoever is below half, or hit the nearest enemy, or chase it, or else patrol."""
        units, me, targets = obs["units"], obs["me"], mask["target"]
        hurt = targets[:, HEAL] & (units[..., LIFE] < 0.5)
        skill = torch.where(targets[:, STRIKE].any(1), STRIKE, MOVE)
        skill = torch.where(targets[:, BOLT].any(1), BOLT, skill)
        skill = torch.where(hurt.any(1), HEAL, skill)

        enemies = (obs["units_present"] > 0) & (units[..., IS_ENEMY] > 0)
        nearest = torch.where(enemies, units[..., DISTANCE], 9).argmin(1)
        weakest = torch.where(hurt, units[..., LIFE], 9).argmin(1)
        target = torch.where(skill == HEAL, weakest, nearest)

        angle = 3 * math.pi * me[:, -1]
        patrol = 0.8 * torch.stack([angle.cos(), angle.sin()], 1) - me[:, :2]
        chase = (units[..., :DISTANCE] * one_hot(nearest, HEROES)[..., None]).sum(1)
        way = (torch.where(enemies.any(1, keepdim=True), chase, patrol) @ WAYS.T).argmax(1)
        moves = (skill == MOVE) & mask["way"][:, MOVE].any(1)
        return {"skill": skill, "target": target * (skill != MOVE), "way": way * moves}

    def picture(self, state: Fight) -> np.ndarray:
        """The lit ground is what blue sees."""
        image = Image.new("RGB", (480, 480), "#3a4048")
        pen = ImageDraw.Draw(image)
        places = [(240 + 215 * x, 240 - 215 * y) for x, y in state.position.tolist()]
        living = [hero for hero in range(HEROES) if state.health[hero] > 0]
        for hero in living:
            if hero < TEAM:
                pen.circle(places[hero], 215 * SIGHT, "#e9efe4")
        for hero, (skill, target) in enumerate(state.shot.long().tolist()):
            colour = (None, "#777777", "#f29d1d", "#2fb457")[skill]
            if colour:
                pen.line([places[hero], places[target]], colour, 4)
                pen.circle(places[target], 16, outline=colour, width=3)
        for hero in living:
            x, y = places[hero]
            pen.circle((x, y), 10, "#3b78d8" if hero < TEAM else "#d8453b", "white")
            pen.line([(x - 15, y - 20), (x + 15, y - 20)], "black", 4)
            filled = 30 * float(state.health[hero]) / HEALTH
            pen.line([(x - 15, y - 20), (x - 15 + filled, y - 20)], "#2fb457", 4)
        blue, red = state.health.unflatten(0, (2, TEAM)).sum(1).int().tolist()
        pen.rectangle((0, 0, 479, 15), "black")
        pen.text(
            (240, 8), f"blue {blue}   step {int(state.time)}   red {red}", "white", anchor="mm"
        )
        return np.asarray(image)


def legal_actions(obs: dict[str, Tensor]) -> dict[str, Tensor]:
    """`target` and `way` are tables with a row for each skill. The dead can only stay."""
    units, me = obs["units"], obs["me"]
    alive, skills = me[:, 2:3] > 0, torch.arange(4)
    ready = torch.cat([alive, alive, alive & (me[:, 3:5] == 0)], 1) & (skills != MOVE)
    is_enemy, is_hurt = units[:, None, :, IS_ENEMY] > 0, units[:, None, :, LIFE] < 1
    suits = torch.where(skills[:, None] == HEAL, ~is_enemy & is_hurt, is_enemy)
    in_reach = (obs["units_present"][:, None] > 0) & (units[:, None, :, DISTANCE] <= REACH[:, None])
    target = ready[..., None] & suits & in_reach
    way = (alive & (skills == MOVE))[..., None].expand(-1, -1, len(WAYS))
    return {"skill": target.any(2) | (skills == MOVE), "target": target, "way": way}


def seen_by(state: Fight, seat: int) -> Tensor:
    """The living heroes [B, heroes] that are in sight of a living one of that seat's team."""
    team, alive = slice(0, TEAM) if seat < TEAM else slice(TEAM, HEROES), state.health > 0
    near = length(state.position[:, team, None] - state.position[:, None]) <= SIGHT
    return alive & (near & alive[:, team, None]).any(1)


def lead(amounts: Tensor) -> Tensor:
    """By how much each hero's team has more than the other, [B, heroes]."""
    return (amounts * SIDE).sum(1, keepdim=True) * SIDE


def length(offsets: Tensor) -> Tensor:
    return offsets.square().sum(-1).sqrt()
