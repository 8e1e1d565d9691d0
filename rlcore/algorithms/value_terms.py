"""A value for each term of the reward, beside the critic's value of their sum.

Returns are linear in the rewards, so each term has the same kind of target as the whole, and what
the terms leave of the value is the value of the rest of the reward.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from rlcore.agents.neural import NeuralAgent
from rlcore.errors import RlcoreError
from rlcore.functional.returns import lambda_returns
from rlcore.interfaces import Array, Estimates, Rollout
from rlcore.learners.batches import PolicyBatch


def add_term_heads(agent: NeuralAgent, names: Sequence[str]) -> None:
    if not hasattr(agent.model, "add_term_heads"):
        raise RlcoreError(
            f"algo.value_terms needs a model that is an ActorCritic, which "
            f"{type(agent.model).__name__} is not."
        )
    agent.reward_terms = tuple(dict.fromkeys(names))
    agent.model.add_term_heads(len(agent.reward_terms))
    agent.model.to(agent.options.device)


def term_targets(
    agent: NeuralAgent, rollout: Rollout, estimates: Estimates, gae_lambda: float
) -> tuple[Array, dict[str, float]]:
    """Targets [T * N, terms] in the networks' units, and each part's mean value by its tag."""
    value, next_value = agent.rollout_values(rollout, by_term=True)
    targets = []
    for index, name in enumerate(agent.reward_terms):
        alone = rollout._replace(reward=_paid(rollout, name))
        targets.append(
            lambda_returns(alone, next_value[..., index], agent.gamma, gae_lambda).ravel()
        )
    parts = agent.value_parts(estimates.value.mean(), value.mean((0, 1)))
    means = {f"value_terms/{name}": float(mean) for name, mean in parts.items()}
    return (np.stack(targets, 1) / agent.scaler.scale).astype(np.float32), means


def term_loss(model: Any, batch: PolicyBatch) -> Tensor:
    values = model.term_heads(model.critic.hidden(batch.inputs))
    return (values - batch.term_target).square().sum(1).mean()


def _paid(rollout: Rollout, name: str) -> Array:
    if name not in rollout.extras or rollout.extras[name].shape != rollout.reward.shape:
        numbers = [key for key, x in rollout.extras.items() if x.shape == rollout.reward.shape]
        raise RlcoreError(
            f"algo.value_terms has {name}, which the env does not give as a number at each step. "
            f"It gives {', '.join(numbers) or 'no extras'}."
        )
    return rollout.extras[name]
