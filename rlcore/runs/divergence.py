"""The errors that stop a run at a NaN or an infinity. Each says where that first appeared."""

from rlcore.agents.base import Agent
from rlcore.agents.neural import NeuralAgent
from rlcore.errors import RlcoreError

KEPT = "The last good checkpoint is kept."


def not_finite(where: str, steps: int) -> RlcoreError:
    return RlcoreError(
        f"A NaN or an infinity appeared by step {steps:,}. It began in {where}, "
        f"and nothing was learned from it. {KEPT}"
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
