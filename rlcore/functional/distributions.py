"""The policies' distributions. Sampling takes its noise as an argument, and so is pure."""

import math

import torch
from torch import Tensor

from rlcore.functional.heads import ILLEGAL, each_head

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def log_softmax(logits: Tensor, mask: Tensor, heads: tuple[int, ...]) -> Tensor:
    """An independent softmax over each head's legal values. logits, mask and result are [B, M]."""
    return each_head(lambda head: head.log_softmax(1), torch.where(mask, logits, ILLEGAL), heads)


def sample_categorical(weights: Tensor, uniform: Tensor, heads: tuple[int, ...]) -> Tensor:
    """Indices [B, H] at the quantiles `uniform` [B, H] of each head's share of weights [B, M]."""

    def index(head: Tensor, quantile: Tensor) -> Tensor:
        cumulative = head.cumsum(1)
        # Without the last value, the compiler can see that the index is in range.
        passed = cumulative[:, :-1] <= quantile * cumulative[:, -1:]
        return passed.sum(1, keepdim=True, dtype=head.dtype)

    if len(heads) == 1:
        return index(weights, uniform)
    pairs = zip(weights.split(list(heads), 1), uniform.split(1, 1), strict=True)
    return torch.cat([index(*pair) for pair in pairs], 1)


def gaussian_log_prob(mean: Tensor, log_std: Tensor, action: Tensor) -> Tensor:
    """[B]. mean, action [B, C]; log_std [C]."""
    return _standard_normal((action - mean) / log_std.exp(), log_std)


def gaussian_entropy(mean: Tensor, log_std: Tensor) -> Tensor:
    """[B]."""
    return (log_std + LOG_SQRT_2PI + 0.5).sum().expand(mean.shape[0])


def sample_gaussian(mean: Tensor, log_std: Tensor, normal: Tensor) -> tuple[Tensor, Tensor]:
    """An action [B, C] and its log-probability [B], from standard normal noise [B, C]."""
    return mean + log_std.exp() * normal, _standard_normal(normal, log_std)


def sample_squashed(mean: Tensor, log_std: Tensor, normal: Tensor) -> tuple[Tensor, Tensor]:
    """As `sample_gaussian`, passed through tanh, whose slope changes the density."""
    sample, log_prob = sample_gaussian(mean, log_std, normal)
    # log(1 - tanh(x)^2), in a form that stays finite where tanh rounds to 1
    log_slope = 2 * (math.log(2) - sample - torch.nn.functional.softplus(-2 * sample))
    return sample.tanh(), log_prob - log_slope.sum(1)


def _standard_normal(noise: Tensor, log_std: Tensor) -> Tensor:
    return -(0.5 * noise.square() + log_std + LOG_SQRT_2PI).sum(1)
