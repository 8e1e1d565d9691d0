"""The one module that training, evaluation, opponents and exported files all act through."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from rlcore.errors import RlcoreError
from rlcore.functional.choices import random_action
from rlcore.interfaces import ActionLayout
from rlcore.networks.models import Acted
from rlcore.networks.normalizers import ObservationNormalizer


class Policy(nn.Module):
    def __init__(
        self, normalizer: ObservationNormalizer, model: nn.Module, actions: ActionLayout
    ) -> None:
        super().__init__()
        self.normalizer = normalizer
        self.model: Any = model
        self.actions = actions
        self.heads, self.continuous = actions.heads, actions.continuous

    def forward(
        self,
        obs: Tensor,
        mask: Tensor,
        memory: Tensor,
        noise: Tensor | None = None,
        epsilon: Tensor | None = None,
    ) -> Acted:
        """Action rows, their log-probabilities and the next memory, from rows [B, W].

        `noise` is the model's, with one more uniform number at the end, which decides whether a
        uniformly random legal action is taken instead, as it is with the chance `epsilon`.
        """
        own_noise = noise if noise is None else noise[:, :-1]
        acted = self.model.act(self.normalizer(obs), mask, memory, own_noise)
        if isinstance(acted, Tensor) or len(acted) != 3:
            raise RlcoreError(
                "The model's `act` must return `action, log_prob, memory`. If it has no use for "
                "the last two, return zeros [B] and the memory that it was given."
            )
        action, log_prob, memory = acted
        self._require_shape(action, len(obs))
        if epsilon is not None and noise is not None:
            action = torch.where(noise[:, -1:] < epsilon, self._at_random(mask, noise), action)
        return action, log_prob, memory

    def _require_shape(self, action: Tensor, count: int) -> None:
        heads = len(self.heads)
        if action.shape != (count, heads + self.continuous):
            raise RlcoreError(
                f"The model's `act` returned actions of shape {list(action.shape)} for {count} "
                f"observations. This env needs [{count}, {heads + self.continuous}]: an index for "
                f"each of {heads} discrete heads, and then {self.continuous} continuous values."
            )

    def _at_random(self, mask: Tensor, noise: Tensor) -> Tensor:
        parts = []
        if self.heads:
            parts.append(random_action(self.actions, mask, noise[:, self.continuous : -1]))
        if self.continuous:  # the normal's own distribution function makes it uniform
            parts.append(torch.erf(noise[:, : self.continuous] / math.sqrt(2)))
        return torch.cat(parts, 1)
