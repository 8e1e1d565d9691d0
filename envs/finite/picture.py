"""Frames for videos of finite MDPs."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from rlcore.interfaces import Array
from rlcore.tabular.drawing import CELL_COLORS
from rlcore.tabular.mdp import Grid

_AGENT, _PASSENGER = "#1f5fbf", "#f2a33a"
_LARGEST_SIDE = 512  # pixels, unless cells would be too small to see


def draw_map(grid: Grid, state: int) -> Array:
    """The map, with the agent as a disc."""
    return np.array(_map(grid.rows, *grid.cells[state])[0])


def draw_caption(title: str, detail: str) -> Array:
    """Two lines of text, for an MDP that has no map."""
    from matplotlib import font_manager

    image = Image.new("RGB", (384, 128), CELL_COLORS["."])
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 28)
    pen = ImageDraw.Draw(image)
    pen.text((192, 50), " ".join(title.split()), _AGENT, font, anchor="mm")
    pen.text((192, 96), detail, CELL_COLORS["#"], font.font_variant(size=16), anchor="mm")
    return np.array(image)


def draw_taxi(
    street_map: list[str], stops: list[tuple[int, int]], row: int, column: int, at: int, to: int
) -> Array:
    """Gymnasium's Taxi. The destination is green, and the passenger is the orange dot."""
    cells = [["."] * 5 for _ in range(5)]
    cells[stops[to][0]][stops[to][1]] = "G"
    image, size = _map(tuple(map("".join, cells)), row, column)
    pen = ImageDraw.Draw(image)
    for r, line in enumerate(street_map[1:-1]):
        for c, mark in enumerate(line[::2]):
            if mark == "|":
                pen.line((c * size, r * size, c * size, (r + 1) * size), CELL_COLORS["#"], 6)
    r, c = (*stops, (row, column))[at]
    _disc(image, size, r, c, size / 6, _PASSENGER)
    return np.array(image)


def _map(rows: tuple[str, ...], row: int, column: int) -> tuple[Image.Image, int]:
    """The picture, and the pixels to a cell."""
    size = 2 * int(np.clip(_LARGEST_SIDE // (2 * max(len(rows), len(rows[0]))), 2, 24))
    marks = np.array([list(line) for line in rows])
    colors = np.full((*marks.shape, 3), 255, np.uint8)
    for mark, color in CELL_COLORS.items():
        colors[marks == mark] = ImageColor.getrgb(color)
    pixels = colors.repeat(size, axis=0).repeat(size, axis=1)
    if size >= 12:
        pixels[::size], pixels[:, ::size] = 205, 205
    image = Image.fromarray(pixels)
    _disc(image, size, row, column, max(0.35 * size, 3), _AGENT)
    return image, size


def _disc(image: Image.Image, size: int, row: int, column: int, radius: float, color: str) -> None:
    x, y = (column + 0.5) * size, (row + 0.5) * size
    ImageDraw.Draw(image).ellipse((x - radius, y - radius, x + radius, y + radius), color)
