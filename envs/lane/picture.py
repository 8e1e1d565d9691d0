"""Draws a match. Blue is always on the left."""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlcore.interfaces import Array, Record

from . import constants as c

WIDTH, HEIGHT = 800, 288
_ZOOM = 2  # drawn larger and then shrunk, which smooths the edges
_UNIT = 14.6  # pixels for one unit of the map
_MID_X, _MID_Y = WIDTH / 2, 192

_TEAM = ("#4da3ff", "#ff6b5e")
_TEAM_DARK = ("#23466e", "#6e302b")
_PAGE, _GROUND, _ROAD, _EMPTY = "#14181f", "#24352b", "#3a4034", "#0b0d11"
_TEXT, _FAINT, _GOLD, _HEALTH, _MANA = "#e8ecf2", "#7d8796", "#ffd24d", "#5fd36b", "#a58bff"
_SKILLS = (
    ("bolt", c.BOLT_COOLDOWN),
    ("ultimate", c.ULTIMATE_COOLDOWN),
    ("flash", c.FLASH_COOLDOWN),
)


def draw(match: Record, names: tuple[str, ...] = c.SIDES) -> Array:
    """A `MATCH` record as [HEIGHT, WIDTH, 3] uint8. `names` labels blue and red."""
    image = Image.new("RGB", (WIDTH * _ZOOM, HEIGHT * _ZOOM), _PAGE)
    canvas = ImageDraw.Draw(image)
    pens = [_Pen(canvas, side) for side in range(2)]
    for layer in (_ground, _tower_range, _structures, _minions, _hero, _effects):
        for pen, team in zip(pens, match["teams"], strict=True):
            layer(pen, team)
    for pen, team, name in zip(pens, match["teams"], names, strict=True):
        _panel(pen, team, name)
    minutes, seconds = divmod(int(match["time"]) // c.STEPS_PER_SECOND, 60)
    pens[0].text(0, 22, f"{minutes}:{seconds:02}", 20, _TEXT)
    return np.array(image.reduce(_ZOOM))


class _Pen:
    """Draws for one side, in pixels, with x measured from the middle towards the enemy."""

    def __init__(self, canvas: ImageDraw.ImageDraw, side: int) -> None:
        self.canvas, self.sign = canvas, 1 - 2 * side
        self.color, self.dark = _TEAM[side], _TEAM_DARK[side]

    def point(self, x: float, y: float) -> tuple[float, float]:
        return (_MID_X + self.sign * x) * _ZOOM, y * _ZOOM

    def box(self, x0: float, y0: float, x1: float, y1: float, fill: str) -> None:
        (left, top), (right, bottom) = sorted([self.point(x0, y0), self.point(x1, y1)])
        self.canvas.rectangle((left, min(top, bottom), right, max(top, bottom)), fill)

    def disc(self, x: float, y: float, radius: float, fill: str | None, edge: str | None) -> None:
        (x, y), radius = self.point(x, y), radius * _ZOOM
        self.canvas.ellipse((x - radius, y - radius, x + radius, y + radius), fill, edge, 3)

    def line(self, start: tuple, end: tuple, color: str, width: int) -> None:
        self.canvas.line([self.point(*start), self.point(*end)], color, width * _ZOOM)

    def bar(self, x: float, y: float, width: float, height: float, share: float, fill: str) -> None:
        """Centred on x, and filled from the left on both sides."""
        left = x - self.sign * width / 2
        self.box(left, y, left + self.sign * width, y + height, _EMPTY)
        if share > 0:
            self.box(left, y, left + self.sign * width * share, y + height, fill)

    def text(self, x: float, y: float, words: str, size: int, color: str) -> None:
        self.canvas.text(self.point(x, y), words, color, _font(size), anchor="mm")


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size * _ZOOM)


def _at(x: float, y: float) -> tuple[float, float]:
    return x * _UNIT, _MID_Y - y * _UNIT


def _ground(pen: _Pen, team: Record) -> None:
    end, edge = -c.HALF_LENGTH - c.HERO_RADIUS, c.TOWER_RANGE + 0.1
    pen.box(*_at(end, edge), *_at(0, -edge), _GROUND)
    pen.box(*_at(end, 2.8), *_at(0, -2.8), _ROAD)
    pen.box(*_at(end, edge), *_at(c.BASE_EDGE, -edge), pen.dark)
    pen.text(*_at(c.SPAWN_X - 0.4, -5), "base", 11, pen.color)


def _tower_range(pen: _Pen, team: Record) -> None:
    if team["tower_health"] > 0:
        edge = _GOLD if team["tower_anger"] else pen.color
        pen.disc(*_at(c.TOWER_X, 0), c.TOWER_RANGE * _UNIT, None, edge)


def _structures(pen: _Pen, team: Record) -> None:
    x, y = _at(c.TOWER_X, 0)
    if team["tower_health"] > 0:
        pen.box(x - 9, y - 14, x + 9, y + 16, pen.dark)
        pen.box(x - 12, y - 16, x + 12, y - 9, pen.color)
        for tooth in (-12, -3, 6):
            pen.box(x + tooth, y - 21, x + tooth + 6, y - 16, pen.color)
        pen.bar(x, y - 31, 44, 5, team["tower_health"] / c.FULL, pen.color)
    else:
        pen.box(x - 10, y + 9, x + 10, y + 16, _FAINT)

    x, y = _at(c.CRYSTAL_X, 0)
    corners = [pen.point(x + dx, y + dy) for dx, dy in ((0, -21), (13, 0), (0, 21), (-13, 0))]
    pen.canvas.polygon(corners, pen.color if team["crystal_health"] > 0 else _EMPTY, _TEXT, 2)
    pen.bar(x, y - 31, 44, 5, team["crystal_health"] / c.FULL, pen.color)
    if team["tower_health"] > 0:  # shielded
        pen.disc(x, y, 23, None, _FAINT)


def _minions(pen: _Pen, team: Record) -> None:
    for minion, row in zip(team["minions"], c.MINION_ROWS, strict=True):
        if minion["alive"]:
            x, y = _at(minion["x"], row)
            pen.disc(x, y, 5.5, pen.color, pen.dark)
            pen.bar(x, y - 10, 14, 2, minion["health"] / c.MINION_HEALTH, _HEALTH)


def _hero(pen: _Pen, team: Record) -> None:
    hero = team["hero"]
    x, y = _at(hero["x"], hero["y"])
    if hero["respawn"]:
        pen.disc(x, y, c.HERO_RADIUS * _UNIT, _EMPTY, _FAINT)
        pen.text(x, y, f"{hero['respawn'] / c.STEPS_PER_SECOND:.0f}", 12, _TEXT)
        return
    if hero["recall"]:
        pen.disc(x, y, 14 + 10 * hero["recall"] / c.RECALL_STEPS, None, _MANA)
        pen.text(x, y + 30, "recall", 11, _MANA)
    pen.disc(x, y, c.HERO_RADIUS * _UNIT, pen.color, _TEXT)
    pen.disc(x + 10 * hero["vx"], y - 10 * hero["vy"], 3.5, _TEXT, None)
    pen.bar(x, y - 23, 34, 4, hero["health"] / c.FULL, _HEALTH)
    pen.bar(x, y - 18, 34, 2, hero["mana"] / c.FULL, _MANA)


def _effects(pen: _Pen, team: Record) -> None:
    hero, events, bolt, blast = team["hero"], team["events"], team["bolt"], team["blast"]
    x, y = _at(hero["x"], hero["y"])
    if events["attacked"] and not hero["respawn"]:
        color, width = (_GOLD, 4) if events["crit"] else (_TEXT, 2)
        pen.line((x, y), _at(events["attack_x"], events["attack_y"]), color, width)
    if events["tower_shot"]:
        pen.line(_at(c.TOWER_X, 1.2), _at(events["shot_x"], events["shot_y"]), pen.color, 3)
    if bolt["timer"]:
        head = _at(bolt["x"], bolt["y"])
        pen.line(_at(bolt["x"] - bolt["vx"], bolt["y"] - bolt["vy"]), head, pen.color, 4)
        pen.disc(*head, 4.5, _TEXT, pen.color)
    if blast["timer"] or events["blast_landed"]:
        centre, radius = _at(blast["x"], blast["y"]), c.ULTIMATE_RADIUS * _UNIT
        pen.disc(*centre, radius, _GOLD if events["blast_landed"] else None, _GOLD)
        pen.disc(*centre, radius * (1 - blast["timer"] / c.ULTIMATE_DELAY), None, pen.color)
    if team["tally"]["last_hit"]:
        pen.text(x, y - 34, "+gold", 12, _GOLD)


def _panel(pen: _Pen, team: Record, name: str) -> None:
    hero, totals = team["hero"], team["totals"]
    pen.text(-290, 16, name, 16, pen.color)
    pen.bar(-290, 31, 190, 12, hero["health"] / c.FULL, _HEALTH)
    pen.bar(-290, 46, 190, 6, hero["mana"] / c.FULL, _MANA)
    for index, (skill, cooldown) in enumerate(_SKILLS):
        x, left = -290 + pen.sign * 65 * (index - 1), hero[f"{skill}_cooldown"]
        pen.bar(x, 60, 60, 18, 1 - left / cooldown, pen.dark)
        pen.text(x, 69, skill, 11, _FAINT if left else _TEXT)
    scores = (("kills", totals["kill"]), ("last hits", totals["last_hit"]), ("gold", hero["gold"]))
    for index, (label, value) in enumerate(scores):
        x = -120 + pen.sign * 48 * (index - 1)
        pen.text(x, 42, f"{value:.0f}", 18, _GOLD if label == "gold" else _TEXT)
        pen.text(x, 62, label, 10, _FAINT)
    if totals["win"] > 0:
        pen.text(0, 88, f"{name} wins", 18, pen.color)
