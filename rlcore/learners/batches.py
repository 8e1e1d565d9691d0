"""What a loss is a function of. Set any further attribute, and the loss gets that too.

A batch's fields are arrays with a row for each step, and its loss gets them as tensors for one
minibatch. Floats among the terms become tensors too, so they can change at no cost.
"""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from rlcore.interfaces import Array, Rollout

DEFAULT_SEQUENCE_LENGTH = 16


class Batch(SimpleNamespace):
    obs: Any  # [B, W]
    inputs: Any  # only in the loss: `obs` as the normaliser prepares them for the model

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))


class PolicyBatch(Batch):
    mask: Any  # [B, M]
    action: Any  # [B, H]
    log_prob: Any  # [B], under the policy that collected the batch
    advantage: Any  # [B]
    target: Any  # [B], for the critic


class TDBatch(Batch):
    mask: Any  # [B, M]
    action: Any  # [B, H]
    reward: Any  # [B], discounted over the steps up to `next_obs`
    discount: Any  # [B]: gamma to the number of those steps, or 0 after termination
    next_obs: Any  # [B, W]
    next_inputs: Any  # only in the loss, for any batch with `next_obs`
    next_mask: Any  # [B, M]


class Terms(SimpleNamespace):
    """A loss's coefficients at one point of their schedules."""


class PolicyTerms(Terms):
    entropy_coef: Any
    value_coef: Any
    clip: Any  # these two only for PPO
    dual_clip: Any


def as_sequences(batch: Batch, rollout: Rollout, length: int) -> Batch:
    """A batch of the rollout's T * N steps as [B, length, ...], for a network with memory.

    The envs' steps are laid end to end and cut evenly. A last short piece starts round again.
    """
    count, envs = rollout.reward.shape
    length = min(length, count * envs)
    restart = np.ones((count, envs), bool)
    restart[1:] = (rollout.terminated | rollout.truncated)[:-1]
    by_env = np.arange(count * envs).reshape(count, envs).T
    rows = np.resize(by_env, (math.ceil(count * envs / length), length))
    memory = {"memory": rollout.memory.reshape(count * envs, -1), "restart": restart.ravel()}
    return type(batch)(**{name: field[rows] for name, field in (vars(batch) | memory).items()})


def minibatches(rng: np.random.Generator, size: int, count: int) -> list[Array]:
    """A shuffle of `size` rows in equal shares, so that no small remainder gets a full step."""
    order, count = rng.permutation(size), min(count, size)
    return [order[index * size // count : (index + 1) * size // count] for index in range(count)]
