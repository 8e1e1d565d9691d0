"""What an actor's scores mean. Training, evaluation, what-if values and exports all ask this."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from rlcore.functional import distributions
from rlcore.functional.choices import Choices
from rlcore.interfaces import ActionLayout


class ActionDistribution:
    """A masked softmax for each discrete head, and a Gaussian for each continuous value.

    Scores [B, `width`] are a logit for each value of each head, and then each continuous mean.
    Actions are rows [B, H + C], and noise is as in `rlcore.networks.models`.
    """

    has_log_std: ClassVar[bool] = True  # if so, the model learns one [C] for all states

    @staticmethod
    def width(actions: ActionLayout) -> int:
        return sum(actions.heads) + actions.continuous

    def __init__(self, actions: ActionLayout, scores: Tensor, mask: Tensor, log_std: Any) -> None:
        self.heads, self.continuous = len(actions.heads), actions.continuous
        logits, self.mean = _cut(scores, sum(actions.heads))
        self.log_std = log_std
        if self.heads:
            self.choices = Choices(actions, logits, mask)

    def sample(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """An action, and its log-probability [B]."""
        normal, uniform = _cut(noise, self.continuous)
        if self.heads:
            choice = self.choices.sample(uniform)
            choice_log_prob = self.choices.log_prob(choice)
            if not self.continuous:
                return choice, choice_log_prob
        amount, log_prob = distributions.sample_gaussian(self.mean, self.log_std, normal)
        if not self.heads:
            return amount, log_prob
        return torch.cat([choice, amount], 1), log_prob + choice_log_prob

    def greedy(self) -> Tensor:
        if not self.heads:
            return self.mean
        choice = self.choices.greedy()
        return torch.cat([choice, self.mean], 1) if self.continuous else choice

    def log_prob(self, action: Tensor) -> Tensor:
        """[B]."""
        choice, amount = _cut(action, self.heads)
        if not self.continuous:
            return self.choices.log_prob(choice)
        log_prob = distributions.gaussian_log_prob(self.mean, self.log_std, amount)
        return self.choices.log_prob(choice) + log_prob if self.heads else log_prob

    def entropy(self) -> Tensor:
        """[B]."""
        if not self.continuous:
            return self.choices.entropy()
        entropy = distributions.gaussian_entropy(self.mean, self.log_std)
        return self.choices.entropy() + entropy if self.heads else entropy

    def probabilities(self) -> Tensor:
        """The chance of each value of each discrete head, [B, S]."""
        return self.choices.probabilities()


def _cut(rows: Tensor, at: int) -> tuple[Tensor, Tensor]:
    """The columns before `at`, and the rest. A part that is all of them is not sliced."""
    if at == 0:
        return rows[:, :0], rows
    return (rows, rows[:, :0]) if at == rows.shape[1] else (rows[:, :at], rows[:, at:])
