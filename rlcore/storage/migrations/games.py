"""Migrations for the state of lane's opponent."""

import numpy as np

from rlcore.interfaces import State

# What the state of the one game of format 1 held beside its opponent.
_MATCH_STATE = {"states", "obs", "mask"}


def checkpoint_from_1(saved: State) -> None:
    """Every opponent now has a memory, and a saved one's weights are no part of the env's state."""
    env = saved.get("training", {}).get("collector", {}).get("env")
    if not env or "pool" not in saved["config"]["env"] or not env.keys() >= _MATCH_STATE:
        return
    opponent = env.get("opponent", {})
    if opponent and saved["config"]["env"]["opponent"] != "self":
        saved["opponent_weights"], opponent = opponent, {}
    env["opponent"] = opponent | {"memory": np.zeros((len(env["obs"]), 0), np.float32)}
