"""The errors that stop a run at a NaN or an infinity. Each says where that first appeared."""

import math

import numpy as np

from rlcore.agents.base import Agent
from rlcore.agents.neural import NeuralAgent
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Rollout

KEPT = "The last good checkpoint is kept."


def not_finite(rollout: Rollout, env: str, piece: str | None, steps: int) -> RlcoreError:
    """Each may spoil the others, so the earliest is to blame.

    `piece` names what is not finite in the observations. If only `next_obs` has it, no step of
    these three is spoiled, and the first is taken.
    """
    places = {
        f"the observation of {env}, at {piece}": rollout.obs,
        "the action, so in the policy's network or its weights": rollout.action,
        f"the reward of {env}": rollout.reward,
    }
    where = min(places, key=lambda place: _first_step_not_finite(places[place]))
    return RlcoreError(
        f"A NaN or an infinity appeared by step {steps:,}. It began in {where}. {KEPT}"
    )


def diverged(when: str, cause: str) -> RlcoreError:
    return RlcoreError(f"Training diverged to NaN or infinity {when}. {cause} {KEPT}")


def require_no_nan_weights(agent: Agent, steps: int) -> None:
    """Learners check their own steps. This finds what other code did, before it is kept."""
    if not isinstance(agent, NeuralAgent):
        return
    for name, parameter in agent.model.named_parameters():
        if parameter.isnan().any():
            raise diverged(
                f"by step {steps:,}",
                f"It began in the weights, at {name}, which no Learner's step left so. "
                "Check any code of your own that changes them.",
            )


def _first_step_not_finite(values: Array) -> float:
    """In an array [T, ...]."""
    steps, *_ = np.nonzero(~np.isfinite(values))
    return steps[0] if len(steps) else math.inf
