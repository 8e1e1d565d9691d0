"""Composite actions: one score for each value of each head, joined end to end as [B, M].

A whole action's score is the sum over its heads, so the best action is the best value of each
head, and nothing ever enumerates their product.
"""

from collections.abc import Callable

import torch
from torch import Tensor

# Finite, so that an illegal value's probability times its logarithm is 0 and not NaN.
ILLEGAL = -1e30


def each_head(
    function: Callable[[Tensor], Tensor], scores: Tensor, heads: tuple[int, ...]
) -> Tensor:
    """Apply `function` to each head's part of scores [B, M], and join the results."""
    if len(heads) == 1:  # splitting and joining one head would cost PyTorch a tenth of an update
        return function(scores)
    return torch.cat([function(head) for head in scores.split(list(heads), 1)], 1)


def sum_chosen(scores: Tensor, action: Tensor, heads: tuple[int, ...]) -> Tensor:
    """Add up the scores [B, M] that action [B, H] picks, giving [B]."""
    if len(heads) == 1:
        return scores.gather(1, action.long()).squeeze(1)
    pairs = zip(scores.split(list(heads), 1), action.long().split(1, 1), strict=True)
    return torch.cat([head.gather(1, index) for head, index in pairs], 1).sum(1)


def best_legal(scores: Tensor, mask: Tensor, heads: tuple[int, ...]) -> Tensor:
    """The legal action [B, H] with the highest score."""
    legal = torch.where(mask, scores, -torch.inf)
    return each_head(lambda head: head.argmax(1, keepdim=True), legal, heads)


def one_hot(action: Tensor, heads: tuple[int, ...]) -> Tensor:
    """Action [B, H] as 1 at each of its values and 0 elsewhere, [B, M]."""
    values = [torch.arange(size, device=action.device) for size in heads]
    return torch.cat([action[:, h : h + 1] == values[h] for h in range(len(heads))], 1).float()


def dueling(value: Tensor, advantage: Tensor, heads: tuple[int, ...]) -> Tensor:
    """Q = V + A - mean(A), from value [B, 1] and advantage [B, M]. The heads share V equally."""
    centred = each_head(lambda head: head - head.mean(1, keepdim=True), advantage, heads)
    return value / len(heads) + centred
