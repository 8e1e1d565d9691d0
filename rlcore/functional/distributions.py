"""Log-probability and entropy, both [B], of the distributions that `native.choose` samples."""

import torch
from torch import Tensor

from rlcore.functional.heads import ILLEGAL, sum_chosen
from rlcore.native.choose import LOG_SQRT_2PI


def categorical(
    logits: Tensor, mask: Tensor, action: Tensor, heads: tuple[int, ...]
) -> tuple[Tensor, Tensor]:
    """An independent softmax over each head's legal values. logits, mask [B, M]; action [B, H]."""
    legal = torch.where(mask, logits, ILLEGAL)
    if len(heads) == 1:  # splitting and joining one head would cost a tenth of a small update
        log_probs = legal.log_softmax(1)
    else:
        log_probs = torch.cat([head.log_softmax(1) for head in legal.split(list(heads), 1)], 1)
    return sum_chosen(log_probs, action, heads), -(log_probs.exp() * log_probs).sum(1)


def gaussian(mean: Tensor, log_std: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    """Independent normals. mean, action [B, H]; log_std [H]."""
    noise = (action - mean) / log_std.exp()
    log_prob = -(0.5 * noise.square() + log_std + LOG_SQRT_2PI).sum(1)
    return log_prob, (log_std + LOG_SQRT_2PI + 0.5).sum().expand(len(mean))
