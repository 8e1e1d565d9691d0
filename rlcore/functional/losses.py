"""The losses. Tensors are [B] unless stated, and each loss is a mean over the batch."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from rlcore.errors import RlcoreError
from rlcore.functional.distributions import log_softmax
from rlcore.functional.heads import best_legal, sum_chosen


def policy_gradient_loss(log_prob: Tensor, advantage: Tensor) -> Tensor:
    """-log pi(a|s) * A, whose gradient is the policy gradient."""
    _require_paired(log_prob, advantage)
    return -(log_prob * advantage).mean()


def clipped_policy_loss(
    ratio: Tensor, advantage: Tensor, clip: Tensor | float, dual_clip: Tensor | float = math.inf
) -> Tensor:
    """PPO's -min(r * A, clip(r, 1 - clip, 1 + clip) * A), where r = pi(a|s) / pi_old(a|s).

    The minimum bounds r from above where A is positive and from below where it is negative.
    `dual_clip` bounds the latter from above too.
    """
    _require_paired(ratio, advantage)
    good = advantage > 0
    low, high = torch.where(good, 0.0, 1 - clip), torch.where(good, 1 + clip, dual_clip)
    return -(ratio.clamp(low, high) * advantage).mean()


def value_loss(value: Tensor, target: Tensor, huber_delta: float | None = None) -> Tensor:
    """The squared error, growing only linearly beyond `huber_delta`."""
    _require_paired(value, target)
    if huber_delta is None or math.isinf(huber_delta):
        return functional.mse_loss(value, target)
    return 2 * functional.huber_loss(value, target, delta=huber_delta)


def td_target(
    reward: Tensor,
    discount: Tensor,
    next_q: Tensor,
    selector_q: Tensor,
    next_mask: Tensor,
    heads: tuple[int, ...],
) -> Tensor:
    """reward + discount * next_q(a'), where a' is the legal action that `selector_q` rates best.

    The Q-values and the mask are [B, M]. Plain DQN selects with `next_q` itself, and double DQN
    with the online network. `discount` is 0 after termination.
    """
    return reward + discount * sum_chosen(next_q, best_legal(selector_q, next_mask, heads), heads)


def munchausen_bonus(
    logits: Tensor, mask: Tensor, action: Tensor, heads: tuple[int, ...], temperature: float
) -> Tensor:
    """temperature * log pi(a|s), at least -1 a head, where pi is the softmax of logits [B, M].

    Added to the reward, it lowers the actions that are already the worse, and so widens the gaps.
    """
    scaled = temperature * log_softmax(logits, mask, heads)
    return sum_chosen(scaled.clamp(min=-1), action, heads)


def approximate_kl(ratio: Tensor, log_ratio: Tensor) -> Tensor:
    """KL(old, new) as the mean of r - 1 - log r, which is unbiased and never negative."""
    return (ratio - log_ratio).mean() - 1


def clip_fraction(ratio: Tensor, clip: Tensor | float) -> Tensor:
    """The share of ratios outside 1 - clip .. 1 + clip."""
    return ((ratio - 1).abs() > clip).float().mean()


def _require_paired(first: Tensor, second: Tensor) -> None:
    """[B, 1] against [B] would broadcast to [B, B], and so pair each row with every other."""
    if first.ndim == second.ndim:
        return
    if torch.broadcast_shapes(first.shape, second.shape) not in (first.shape, second.shape):
        raise RlcoreError(
            f"A loss was given the shapes {list(first.shape)} and {list(second.shape)}, which "
            "would pair each row with every other. Make both [B], as with squeeze(1)."
        )
