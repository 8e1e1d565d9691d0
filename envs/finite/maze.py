"""A grid world drawn as text."""

from functools import lru_cache
from typing import Any

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.keys.types import Count, Fraction, Real
from rlcore.tabular.mdp import OUTCOME, FiniteMDP
from rlcore.tabular.toy_text import grid_labels

from .env import FiniteEnv
from .files import read_text

MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}  # in order of turning
_LEGEND = "# wall, . floor, S start, G goal, T trap"


class MazeEnv(FiniteEnv):
    """`file`, if given, replaces `layout`, which is text or a list of rows."""

    def __init__(
        self,
        num_envs: int,
        layout: str | list[str],
        file: str | None,
        slip: Fraction,
        step_reward: Real,
        goal_reward: Real,
        trap_reward: Real,
        max_steps: Count | None,
    ) -> None:
        rows = _rows(layout, file)
        mdp = maze_mdp(rows, slip, step_reward, goal_reward, trap_reward)
        time_to_cross = max(200, 10 * (len(rows) + len(rows[0])))
        super().__init__(num_envs, "maze", mdp, max_steps or time_to_cross)

    @classmethod
    def frozen_keys(cls, keys: dict[str, Any]) -> dict[str, Any]:
        return keys | {"layout": list(_rows(keys["layout"], keys["file"])), "file": None}


@lru_cache(maxsize=1)  # training and evaluation share one table
def maze_mdp(
    rows: tuple[str, ...], slip: float, step_reward: float, goal_reward: float, trap_reward: float
) -> FiniteMDP:
    """States are the cells that are not walls, in reading order.

    A move veers to the left or to the right with chance `slip / 2` each. One into a wall or off the
    map goes nowhere. A step pays by the cell that it ends in.
    """
    marks = np.array([list(row) for row in rows])
    cells = np.argwhere(marks != "#")
    kinds, states = marks[marks != "#"], np.arange(len(cells))
    state_at = np.full(np.add(marks.shape, 2), -1)  # with a wall around it
    state_at[tuple(cells.T + 1)] = states
    reached = np.stack([state_at[tuple((cells + move).T + 1)] for move in MOVES.values()], axis=1)
    reached = np.where(reached < 0, states[:, None], reached)
    pay = np.select([kinds == "G", kinds == "T"], [goal_reward, trap_reward], step_reward)

    table = np.zeros((len(states), len(MOVES), 3), OUTCOME)
    table["state"], table["action"], _ = np.indices(table.shape)
    table["probability"] = 1 - slip, slip / 2, slip / 2
    direction = (table["action"] + np.array([0, -1, 1])) % len(MOVES)  # ahead, left and right
    table["next_state"] = reached[table["state"], direction]
    table["reward"] = pay[table["next_state"]]
    return FiniteMDP(
        outcomes=table.ravel(),
        start=(kinds == "S") / (kinds == "S").sum(),
        terminal=states[(kinds == "G") | (kinds == "T")],
        **grid_labels(list(rows), tuple(MOVES), cells),
    )


def _rows(layout: str | list[str], file: str | None) -> tuple[str, ...]:
    """The checked rows of a maze, without blank lines and the spaces around them."""
    source = file or "env.layout"
    given = read_text(file) if file else layout
    text = given if isinstance(given, str) else "\n".join(given)
    rows: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        row = line.strip()
        if not row:
            continue
        for column, mark in enumerate(row, 1):
            if mark not in "#.SGTsgt":
                raise RlcoreError(
                    f"{source}, line {number}, cell {column}: {mark!r} is none of {_LEGEND}."
                )
        if rows and len(row) != len(rows[0]):
            raise RlcoreError(
                f"{source}, line {number} has {len(row)} cells, but the first row has "
                f"{len(rows[0])}."
            )
        rows.append(row.upper())
    for mark, what in ("S", "start"), ("G", "goal"):
        if not any(mark in row for row in rows):
            raise RlcoreError(f"{source} has no {what}. Mark one with {mark}.")
    return tuple(rows)
