"""Migrations for algorithms and the collector."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.interfaces import State

_CONVOLUTIONAL = ("rlcore.networks.torsos.Auto", "rlcore.networks.torsos.CNN")
_ADAM = {"steps", "mean", "square"}
_PPO_KEYS = {"clip", "clip_schedule", "dual_clip", "target_kl", "epochs"}
_PLANES_PER_BLOCK = 1024
_SAVED_BY_HAND = {"usual_size", "needed_persistence"}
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


def complete(saved: Mapping[str, Any], fresh: State) -> None:
    """The part of migrating formats 1 to 3 that takes the `fresh` state of the same algorithm."""
    is_format_1 = saved["format"] == 1
    for rank in (saved, *saved["other_ranks"]):
        algorithm = rank["training"]["algorithm"]
        if is_format_1 and "modules" in algorithm:  # it saved no module but a target network
            algorithm["modules"] = fresh["modules"] | algorithm["modules"]
        for state, fresh_state in _counterparts(algorithm, fresh):
            if state.keys() >= _ADAM and "compiled" in state and "mean" in fresh_state:
                for moment in ("mean", "square"):
                    state[moment] = _unpacked(state[moment], fresh_state[moment], is_format_1)


def _counterparts(state: Any, fresh: Any) -> Iterator[tuple[State, State]]:
    """The dicts that stand at the same place in both."""
    if isinstance(state, dict) and isinstance(fresh, dict):
        yield state, fresh
        for key in state.keys() & fresh.keys():
            yield from _counterparts(state[key], fresh[key])
    elif isinstance(state, list) and isinstance(fresh, list):
        for parts in zip(state, fresh, strict=False):
            yield from _counterparts(*parts)


def _unpacked(packed: Tensor, fresh: list[Tensor], is_format_1: bool) -> list[Tensor]:
    """A moment of Adam's was one vector, with each matrix in it as [inputs, outputs]."""
    sizes = [piece.numel() for piece in fresh]
    if is_format_1:  # it trained nothing but the agent's model, which comes first
        packed = torch.cat([packed, torch.zeros(max(sum(sizes) - len(packed), 0))])
    if len(packed) != sum(sizes):
        return [packed]  # which Adam refuses, with its reason
    pieces = []
    for values, like in zip(packed.split(sizes), fresh, strict=True):
        is_matrix = like.ndim == 2
        pieces.append(values.view(like.T.shape).T if is_matrix else values.view(like.shape))
    return pieces


def checkpoint_from_2(saved: State) -> None:
    if "training" not in saved:
        return
    for rank in (saved, *saved["other_ranks"]):
        rank["training"]["attributes"] = {"records": {}, "keys": None, "has_gaps": False}
        for state in _dicts_in(rank["training"]["algorithm"]):
            if state.keys() >= {"modules", "learners"}:
                _learners_from_2(state)
            if state.keys() == {"bytes", "ends", "rows"}:
                _frames_from_2(state)


def _learners_from_2(state: State) -> None:
    state["dropped"] = []
    state["compiled"] = {"acting": _compiled(False), "asking": _compiled(False)}
    for learner in state["learners"].values():
        learner["compiled"] = _compiled(learner.pop("in_pytorch"))


def _frames_from_2(state: State) -> None:
    """A replay's planes lay in one array."""
    data, ends, rows = (state.pop(key) for key in ("bytes", "ends", "rows"))
    starts = np.concatenate([[0], ends[:-1]])
    firsts = starts[::_PLANES_PER_BLOCK]
    block = np.arange(len(starts)) // _PLANES_PER_BLOCK
    places = np.stack([block, starts - firsts[block]], axis=1).astype(np.int32)
    state["obs"], state["next_obs"] = np.split(places[rows], 2)
    state["blocks"] = dict(enumerate(map(np.copy, np.split(data, firsts[1:]))))


def _compiled(given_up: bool) -> State:
    """Format 2 noted only whether a loss had been recorded too often."""
    reason = "has values that keep changing" if given_up else None
    return {"reason": reason, "device": "cpu", "debt": 0, "forms": 0}


def checkpoint_from_3(saved: State) -> None:
    """REINFORCE and SAC each saved one number by hand, which is now an attribute like any other."""
    if "training" not in saved:
        return
    for rank in (saved, *saved["other_ranks"]):
        records = rank["training"]["attributes"]["records"]
        for state in _dicts_in(rank["training"]["algorithm"]):
            if "rng" in state:
                for name in sorted(state.keys() & _SAVED_BY_HAND):
                    _add_attribute(records, name, state[name])


def _add_attribute(records: State, name: str, value: float) -> None:
    """Unless the algorithm's own record has it already."""
    no_keys: Any = "tuple", [("tuple", []), ("tuple", [])]
    record = records.setdefault("self", {"keys": no_keys, "values": []})
    _, [(_, names), _gone] = record["keys"]
    if name not in names:
        names.append(name)
        record["values"].append(value)


def _dicts_in(state: Any) -> Iterator[State]:
    """A user's class may keep a replay, or the state of its base class, under any key."""
    if isinstance(state, dict):
        yield state
    if isinstance(state, dict | list):
        for part in list(state.values() if isinstance(state, dict) else state):
            yield from _dicts_in(part)
