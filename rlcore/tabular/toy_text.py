"""Names and maps for Gymnasium's own tabular envs, which number their states and actions."""

from typing import Any

import numpy as np

from rlcore.interfaces import Array
from rlcore.tabular.mdp import Grid

_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}


def grid_labels(rows: list[str], actions: tuple[str, ...], cells: Array) -> dict[str, Any]:
    """`FiniteMDP` keys for a map whose states are `cells` [S, 2], named "row,column"."""
    grid = Grid(tuple(rows), cells, "".join(_ARROWS[action] for action in actions))
    return {"states": [f"{r},{c}" for r, c in cells.tolist()], "actions": actions, "grid": grid}


def toy_text_labels(env: Any) -> dict[str, Any]:
    """`FiniteMDP` keys that name an unwrapped env's states and actions; empty if it is unknown."""
    match f"{type(env).__module__}.{type(env).__name__}".removeprefix("gymnasium.envs.toy_text."):
        case "frozen_lake.FrozenLakeEnv":
            rows = [b"".join(row).decode().replace("F", ".").replace("H", "T") for row in env.desc]
            actions = ("left", "down", "right", "up")
        case "cliffwalking.CliffWalkingEnv":
            height, width = env.shape
            rows = ["." * width] * (height - 1) + ["S" + "T" * (width - 2) + "G"]
            actions = ("up", "right", "down", "left")
        case "taxi.TaxiEnv":
            places = ("R", "G", "Y", "B", "taxi")
            trips = map(env.decode, range(env.observation_space.n))
            return {
                "states": [f"{r},{c} {places[at]} to {places[to]}" for r, c, at, to in trips],
                "actions": ("south", "north", "east", "west", "pick up", "drop off"),
            }
        case _:
            return {}
    return grid_labels(rows, actions, np.argwhere(np.ones((len(rows), len(rows[0])))))
