"""Migrations for algorithms and the collector."""

from typing import Any

import numpy as np

from rlcore.interfaces import State

_CONVOLUTIONAL = ("rlcore.networks.torsos.Auto", "rlcore.networks.torsos.CNN")
_ADAM = {"steps", "mean", "square"}
_PPO_KEYS = {"clip", "clip_schedule", "dual_clip", "target_kl", "epochs"}
_PLANES_PER_BLOCK = 1024
_DQN_KEYS = {"target_sync_steps", "double", "dueling", "huber_delta", "epsilon_fraction"}


def config_from_1(config: State) -> None:
    if config["network"]["_target_"] in _CONVOLUTIONAL:
        config["network"]["pad"] = False
    if config["algo"].keys() >= _DQN_KEYS:  # DQN, or a user's subclass of it
        config["algo"] = {"temperature": None, "munchausen_weight": 0.9} | config["algo"]
    if config["algo"].keys() >= _PPO_KEYS:
        config["algo"].setdefault("advantage_floor", 0.0)


def checkpoint_from_1(saved: State) -> None:
    if "training" not in saved:
        return
    algorithm, collector = saved["training"]["algorithm"], saved["training"]["collector"]
    collector["memory"] = collector["noise"] = 0.0
    if isinstance(adam := algorithm.get("optimizer"), dict) and adam.keys() == _ADAM:
        algorithm["learners"] = {"learner": algorithm.pop("optimizer") | {"in_pytorch": False}}
        target = algorithm.pop("target") if {"target", "replay"} <= algorithm.keys() else {}
        algorithm["modules"] = {f"target_network.{key}": value for key, value in target.items()}


def checkpoint_from_2(saved: State) -> None:
    if "training" in saved:
        _frames_into_blocks(saved["training"]["algorithm"])


def _frames_into_blocks(state: Any) -> None:
    """A replay's planes lay in one array. A user's class may keep replays under any key."""
    if isinstance(state, dict) and state.keys() == {"bytes", "ends", "rows"}:
        data, ends, rows = (state.pop(key) for key in ("bytes", "ends", "rows"))
        starts = np.concatenate([[0], ends[:-1]])
        firsts = starts[::_PLANES_PER_BLOCK]
        block = np.arange(len(starts)) // _PLANES_PER_BLOCK
        places = np.stack([block, starts - firsts[block]], axis=1).astype(np.int32)
        state["obs"], state["next_obs"] = np.split(places[rows], 2)
        state["blocks"] = dict(enumerate(map(np.copy, np.split(data, firsts[1:]))))
    elif isinstance(state, dict | list):
        for part in state.values() if isinstance(state, dict) else state:
            _frames_into_blocks(part)
