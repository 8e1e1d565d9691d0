"""Migrations for agents and their normalisers."""

from typing import Any

import numpy as np
import torch


def checkpoint_from_1(state: Any) -> None:
    """Agents stand in several places: the run's own, its opponent, and a pool's versions."""
    if isinstance(state, dict) and (
        {"model", "normalizer"} <= state.keys() or {"q", "chosen"} <= state.keys()
    ):
        state["met_masks"] = False  # it was not recorded
        if normalizer := state.get("normalizer"):
            shift, scale = normalizer.pop("shift"), normalizer.pop("scale")
            normalizer["scaling"] = torch.from_numpy(np.stack([shift, 0 * shift, scale]))
            normalizer["coarse"] = True
    elif isinstance(state, dict | list):
        for part in state.values() if isinstance(state, dict) else state:
            checkpoint_from_1(part)
