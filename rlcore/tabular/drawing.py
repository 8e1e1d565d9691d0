"""Draws a grid world's values and policy."""

from pathlib import Path
from typing import Any

import numpy as np

from rlcore.interfaces import Array
from rlcore.tabular.mdp import Grid

CELL_COLORS = {"#": "#3a3f47", ".": "#f6f6f2", "S": "#dbe7fa", "G": "#3da35d", "T": "#d1495b"}
_DIRECTIONS = {"↑": (0, 1), "↓": (0, -1), "←": (-1, 0), "→": (1, 0)}
_LABELLED_SIDE, _ARROWED_SIDE = 16, 100  # the largest maps with room for numbers, and for arrows


def draw_grid(grid: Grid, values: Array, policy: Array, title: str, path: Path) -> None:
    """Shade each cell by `values` [S], and point its arrow by `policy` [S]."""
    # Imported here because matplotlib takes half a second.
    from matplotlib.colors import LinearSegmentedColormap, to_rgb
    from matplotlib.figure import Figure

    marks = np.array([list(row) for row in grid.rows])
    side = max(marks.shape)
    inches = np.array(marks.shape) * min(0.6, 10 / side)
    figure = Figure((max(inches[1] + 1.2, 5), max(inches[0] + 0.5, 2)), layout="constrained")
    axes = figure.subplots()
    axes.set(xticks=[], yticks=[], aspect="equal")
    axes.invert_yaxis()
    axes.set_title(title, fontsize=10)
    background = np.ones((*marks.shape, 3))
    for mark, color in CELL_COLORS.items():
        background[marks == mark] = to_rgb(color)
    # `imshow` would resample the whole picture in floats, at a cost of 70 MB.
    edges = [np.arange(cells + 1) - 0.5 for cells in marks.shape[::-1]]
    axes.pcolormesh(*edges, background)

    floor = np.isin(grid.marks, [".", "S"]) & np.isfinite(values)
    (rows, columns), values = grid.cells[floor].T, values[floor]
    shades = np.full(marks.shape, np.nan)
    shades[rows, columns] = values
    blues = LinearSegmentedColormap.from_list("values", ["#fbfdff", "#a8cbe8", "#5c92d0"])
    image = axes.pcolormesh(*edges, shades, cmap=blues)
    figure.colorbar(image, label="value", shrink=0.8)

    labelled = side <= _LABELLED_SIDE
    if side <= _ARROWED_SIDE:
        right, up = np.array([_DIRECTIONS[arrow] for arrow in grid.arrows])[policy[floor]].T
        length, width, lift = (0.42, 0.04, 0.14) if labelled else (0.8, 0.12, 0.0)
        style: dict[str, Any] = {"pivot": "mid", "units": "xy", "scale": 1 / length, "width": width}
        axes.quiver(columns, rows - lift, right, up, **style)
    if labelled:
        for row, column, value in zip(rows, columns, values, strict=True):
            axes.text(column, row + 0.28, f"{value:.2f}", ha="center", va="center", size=8)
        for row, column in np.argwhere(np.isin(marks, ["G", "T"])):
            axes.text(column, row, marks[row, column], ha="center", va="center", color="white")
        for row, column in np.argwhere(marks == "S"):
            axes.text(column - 0.43, row - 0.43, "S", va="top", size=8, weight="bold")
    figure.savefig(path, dpi=100)
