"""Migrations for algorithms and the collector."""

from typing import Any

import numpy as np
import torch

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


def complete_format_1(algorithm: State, fresh: State) -> None:
    """It saved no module but a target network, and trained none but the agent's model."""
    if "modules" not in algorithm:
        return
    algorithm["modules"] = fresh["modules"] | algorithm["modules"]
    adam, fresh_adam = algorithm["learners"]["learner"], fresh["learners"]["learner"]
    for moment in ("mean", "square"):
        adam[moment] = torch.cat([adam[moment], fresh_adam[moment][len(adam[moment]) :]])


def checkpoint_from_2(saved: State) -> None:
    if "training" not in saved:
        return
    for rank in (saved, *saved["other_ranks"]):
        rank["training"]["attributes"] = {"records": {}, "keys": None, "has_gaps": False}
        _algorithm_from_2(rank["training"]["algorithm"])


def _algorithm_from_2(state: Any) -> None:
    """A user's class may keep a replay, or the state of its base class, under any key."""
    if isinstance(state, dict) and state.keys() >= {"modules", "learners"}:
        state["dropped"] = []
        state["compiled"] = {"acting": _compiled(False), "asking": _compiled(False)}
        for learner in state["learners"].values():
            learner["compiled"] = _compiled(learner.pop("in_pytorch"))
    if isinstance(state, dict) and state.keys() == {"bytes", "ends", "rows"}:
        # A replay's planes lay in one array.
        data, ends, rows = (state.pop(key) for key in ("bytes", "ends", "rows"))
        starts = np.concatenate([[0], ends[:-1]])
        firsts = starts[::_PLANES_PER_BLOCK]
        block = np.arange(len(starts)) // _PLANES_PER_BLOCK
        places = np.stack([block, starts - firsts[block]], axis=1).astype(np.int32)
        state["obs"], state["next_obs"] = np.split(places[rows], 2)
        state["blocks"] = dict(enumerate(map(np.copy, np.split(data, firsts[1:]))))
    elif isinstance(state, dict | list):
        for part in state.values() if isinstance(state, dict) else state:
            _algorithm_from_2(part)


def _compiled(given_up: bool) -> State:
    """Format 2 noted only whether a loss had been recorded too often."""
    reason = "has values that keep changing" if given_up else None
    return {"reason": reason, "device": "cpu", "debt": 0, "forms": 0}
