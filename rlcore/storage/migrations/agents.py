"""Migrations for agents and their normalisers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from rlcore.interfaces import State


def checkpoint_from_1(saved: State) -> None:
    for agent in _agents(saved):
        agent["met_masks"] = False  # it was not recorded
        if normalizer := agent.get("normalizer"):
            shift, scale = normalizer.pop("shift"), normalizer.pop("scale")
            normalizer["scaling"] = torch.from_numpy(np.stack([shift, 0 * shift, scale]))
            normalizer["coarse"] = True


def checkpoint_from_2(saved: State) -> None:
    for agent in _agents(saved):
        if normalizer := agent.get("normalizer"):
            normalizer["held"] = None


def checkpoint_from_5(saved: State) -> None:
    for agent in _agents(saved):
        agent |= {"masked_roles": [], "needs_player": False}


def checkpoint_from_6(saved: State) -> None:
    """Flags were standardised like any other number, and nothing was a list of units."""
    for agent in _agents(saved):
        if normalizer := agent.get("normalizer"):
            normalizer["raw"] = np.zeros(len(normalizer["mean"]), bool)
            normalizer["units_seen"] = np.zeros(0, np.int64)


def _agents(state: Any) -> Iterator[State]:
    """Agents stand in several places: the run's own, its opponent, and a pool's versions."""
    if isinstance(state, dict) and (
        {"model", "normalizer"} <= state.keys()
        or {"q", "chosen"} <= state.keys()
        or "met_masks" in state
    ):
        yield state
    elif isinstance(state, dict | list):
        for part in state.values() if isinstance(state, dict) else state:
            yield from _agents(part)
