"""Shows a table of Q-values by name: as text, as a CSV file, and for grid worlds as a map."""

import csv
import functools
from pathlib import Path

import numpy as np
from rich.cells import cell_len, set_cell_size

from rlcore.interfaces import Array
from rlcore.tabular.drawing import draw_grid
from rlcore.tabular.mdp import FiniteMDP, Grid

_PRINTED_STATES = 64
_PRINTED_ACTIONS = 8
_PRINTED_SIDE = 14  # of a map, in cells


def report(mdp: FiniteMDP, values: Array, q: Array, policy: Array, title: str, folder: Path) -> str:
    """Write values.csv, and values.png for a grid world, and return the text to print."""
    table = functools.partial(_table, mdp, values, q, policy)
    files = [folder / "values.csv"]
    with files[0].open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream)
        for state, action, *numbers in table(range(mdp.num_states), "{!r}"):
            writer.writerow([_inert(state), _inert(action), *numbers])

    shown = np.flatnonzero(np.isin(mdp.grid.marks, [".", "S"]) if mdp.grid else ~mdp.terminal)
    if len(shown) > _PRINTED_STATES:  # those in which episodes start say the most
        likeliest_first = np.argsort(-mdp.start[shown], kind="stable")
        shown = np.sort(shown[likeliest_first[: _PRINTED_STATES // 4]])
    rows = [row[: 3 + _PRINTED_ACTIONS] for row in table(shown, "{:.4f}")]
    parts = [title, _aligned(rows, left=2)]
    if mdp.grid:
        files.append(folder / "values.png")
        draw_grid(mdp.grid, np.where(mdp.terminal, np.nan, values), policy, title, files[1])
        if max(len(mdp.grid.rows), len(mdp.grid.rows[0])) <= _PRINTED_SIDE:
            parts.append(_text_map(mdp.grid, values, policy))
    parts.append(f"All {mdp.num_states:,} states: {' and '.join(map(str, files))}")
    return "\n\n".join(parts)


def _table(
    mdp: FiniteMDP, values: Array, q: Array, policy: Array, states: Array | range, number: str
) -> list[list[str]]:
    rows = [["state", "policy", "V", *(f"Q({name})" for name in mdp.action_names)]]
    for state in states:
        row, action = q[state].tolist(), policy[state]
        name = "(terminal)" if mdp.terminal[state] else mdp.action_names[action]
        cells = [number.format(x) if mdp.legal[state, a] else "" for a, x in enumerate(row)]
        rows.append([mdp.state_names[state], name, number.format(float(values[state])), *cells])
    return rows


def _text_map(grid: Grid, values: Array, policy: Array) -> str:
    cells = [["#####" if mark == "#" else mark for mark in row] for row in grid.rows]
    for state, (r, c) in enumerate(grid.cells):
        if grid.rows[r][c] in ".S":
            cells[r][c] = f"{grid.rows[r][c].strip('.')}{grid.arrows[policy[state]]}"
            cells[r][c] += f"{values[state]:.2f}"
    return _aligned(cells, left=0)


def _aligned(rows: list[list[str]], left: int) -> str:
    """Columns that line up in a terminal in any script; the first `left` are flush left."""
    rows = [["".join(filter(_is_shown, cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            set_cell_size(cell, width) if index < left else " " * (width - cell_len(cell)) + cell
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def _is_shown(character: str) -> bool:
    """Control characters in a name would act on the terminal."""
    return character >= " " and not "\x7f" <= character <= "\x9f"


def _inert(name: str) -> str:
    """A name that a spreadsheet will not run as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
