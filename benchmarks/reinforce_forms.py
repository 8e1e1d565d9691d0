"""Reads the gradients that REINFORCE's own update computes, in each of its forms."""

from typing import Any

import numpy as np
import torch

from rlcore.interfaces import Array, Rollout

# Each form's `algo.returns` and `algo.baseline`.
FORMS = {
    "whole trajectory": ("trajectory", "none"),
    "reward-to-go": ("reward_to_go", "none"),
    "reward-to-go with a baseline": ("reward_to_go", "learned"),
}


def gradients(algorithm: Any, rollout: Rollout) -> Array:
    """The actor's gradient, summed over the rollout, for each form: [forms, weights].

    It is in the env's reward units, and no weight moves.
    """
    settings = dict(vars(algorithm))
    rows = []
    for returns, baseline in FORMS.values():
        vars(algorithm).update(
            returns=returns, baseline=baseline, lr=0.0, entropy_coef=0.0, usual_size=1.0
        )
        algorithm.update(rollout, 0)
        actor = algorithm.agent.model.actor
        rows.append(-torch.cat([weight.grad.ravel() for weight in actor.parameters()]).numpy())
    vars(algorithm).update(settings)
    return np.array(rows, np.float64) * algorithm.agent.scaler.scale
