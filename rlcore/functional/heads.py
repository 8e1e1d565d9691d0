"""Composite actions: one score for each value of each head, joined end to end as [B, M].

A whole action's score is the sum over its heads, so the best action is the best value of each
head, and nothing ever enumerates their product.
"""

import functools
import itertools

import torch
from torch import Tensor

# Finite, so that an illegal value's probability times its logarithm is 0 and not NaN.
ILLEGAL = -1e30


def sum_chosen(scores: Tensor, action: Tensor, heads: tuple[int, ...]) -> Tensor:
    """Add up the scores [B, M] that action [B, H] picks, giving [B]."""
    if len(heads) == 1:  # nothing to offset or add up, which saves dispatches in a small update
        return scores.gather(1, action.long()).squeeze(1)
    return scores.gather(1, action.long() + _starts(heads, scores.device)).sum(1)


def best_legal(scores: Tensor, mask: Tensor, heads: tuple[int, ...]) -> Tensor:
    """The legal action [B, H] with the highest score."""
    legal = torch.where(mask, scores, ILLEGAL)
    return torch.stack([head.argmax(1) for head in legal.split(list(heads), 1)], 1)


def dueling(value: Tensor, advantage: Tensor, heads: tuple[int, ...]) -> Tensor:
    """Q = V + A - mean(A), from value [B, 1] and advantage [B, M]. The heads share V equally."""
    centred = [head - head.mean(1, keepdim=True) for head in advantage.split(list(heads), 1)]
    return value / len(heads) + torch.cat(centred, 1)


@functools.cache
def _starts(heads: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.tensor([0, *itertools.accumulate(heads[:-1])], device=device)
