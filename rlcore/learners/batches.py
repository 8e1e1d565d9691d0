"""What a loss is a function of. Set any further attribute, and the loss gets that too.

A batch's fields are arrays with a row for each step, and its loss gets them as tensors for one
minibatch. Floats among the terms become tensors too, so they can change at no cost. That is why
the fields are typed `Any`.
"""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor

from rlcore.interfaces import Array, Extras, Rollout
from rlcore.native.random import permutation
from rlcore.networks.network import Sequences
from rlcore.networks.normalizers import Inputs

Rows = Array | None  # the indices of a minibatch, or None for the whole batch
_EXTRA = "extras/"  # begins the name of each field that is an extra


class Batch(SimpleNamespace):
    obs: Any  # [B, W]
    inputs: Any  # only in the loss: `obs` as the normaliser prepares them for the model

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    @property
    def extras(self) -> Extras:
        """Those of the rollout, by name, each [B, ...]."""
        fields = vars(self)
        names = [name for name in fields if name.startswith(_EXTRA)]
        return Extras({name.removeprefix(_EXTRA): fields[name] for name in names})

    def set_extra(self, name: str, values: Array) -> None:
        """It is kept as a field, so that minibatches are cut from it too."""
        setattr(self, _EXTRA + name, values)


class PolicyBatch(Batch):
    mask: Any  # [B, M]
    action: Any  # [B, H]
    log_prob: Any  # [B], under the policy that collected the batch
    advantage: Any  # [B]
    target: Any  # [B], for the critic
    term_target: Any  # [B, terms], only with `algo.value_terms`


class TDBatch(Batch):
    mask: Any  # [B, M]
    action: Any  # [B, H]
    reward: Any  # [B], discounted over the steps up to `next_obs`
    discount: Any  # [B]: gamma to the number of those steps, or 0 after termination
    next_obs: Any  # [B, W]
    next_inputs: Any  # only in the loss, for any batch with `next_obs`
    next_mask: Any  # [B, M]


class SequenceBatch(Batch):
    """For a network with memory: each row is a sequence of L steps, so a field is [B, L, ...]."""

    sequence_memory: Any  # [B, L, S], as it was when the steps were played
    sequence_restart: Any  # [B, L] bool: the step does not follow from the one before


class Terms(SimpleNamespace):
    """A loss's coefficients at one point of their schedules."""


class PolicyTerms(Terms):
    entropy_coef: Any
    value_coef: Any
    clip: Any  # these two only for PPO
    dual_clip: Any


def as_sequences(batch: Batch, rollout: Rollout, length: int) -> SequenceBatch:
    """A batch of the rollout's T * N steps, cut into sequences of `length` steps.

    The envs' steps are laid end to end and cut evenly. A last short piece starts round again.
    """
    count, envs = rollout.reward.shape
    size = count * envs
    length = min(length, size)
    by_env = np.arange(size).reshape(count, envs).T
    rows = np.resize(by_env, (math.ceil(size / length), length))

    restart = np.ones((count, envs), bool)
    restart[1:] = (rollout.terminated | rollout.truncated)[:-1]
    return SequenceBatch(
        **{name: field[rows] for name, field in vars(batch).items()},
        sequence_memory=rollout.memory.reshape(size, -1)[rows],
        sequence_restart=restart.ravel()[rows],
    )


def prepare(batch: Batch, normalizer: Callable[[Tensor], Inputs]) -> None:
    """Make a batch of tensors as a loss gets it: with `inputs`, and any sequences end to end."""
    fields = vars(batch)
    if isinstance(batch, SequenceBatch):
        memory, restart = fields.pop("sequence_memory"), fields.pop("sequence_restart")
        fields.update({name: field.flatten(0, 1) for name, field in fields.items()})
        batch.inputs = Sequences(normalizer(batch.obs), memory, restart)
    elif "obs" in fields:
        batch.inputs = normalizer(batch.obs)
    if "next_obs" in fields:
        batch.next_inputs = normalizer(batch.next_obs)


def minibatches(rng: np.random.Generator, size: int, count: int) -> list[Array]:
    """A shuffle of `size` rows in equal shares, so that no small remainder gets a full step."""
    order = permutation(rng, size)
    count = min(count, size)
    return [order[index * size // count : (index + 1) * size // count] for index in range(count)]


def consecutive_minibatches(count: int, size: int) -> list[Rows]:
    """The rows of a batch of `count * size`, in order, as `count` minibatches."""
    if count == 1:
        return [None]
    return list(np.arange(count * size).reshape(count, size))
