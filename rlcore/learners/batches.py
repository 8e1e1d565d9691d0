"""What a loss is a function of. Fields are NumPy arrays until a learner uploads them."""

import math
from typing import Any, NamedTuple


class PolicyBatch(NamedTuple):
    inputs: Any  # [B, ...], as the observation normaliser prepares them
    mask: Any  # [B, M]
    action: Any  # [B, H]
    log_prob: Any  # [B], under the policy that collected the batch
    advantage: Any  # [B]
    target: Any  # [B], for the critic


class PolicyTerms(NamedTuple):
    """The loss's coefficients at one point of their schedules."""

    entropy_coef: float
    value_coef: float
    clip: float = math.nan  # NaN for the plain policy gradient, which has no ratio to clip
    dual_clip: float = math.inf


class TDBatch(NamedTuple):
    inputs: Any  # [B, ...]
    action: Any  # [B, H]
    reward: Any  # [B], discounted over the steps up to `next_inputs`
    discount: Any  # [B]: gamma to the number of those steps, or 0 after termination
    next_inputs: Any  # [B, ...]
    next_mask: Any  # [B, M]


class TDTerms(NamedTuple):
    double: bool
    huber_delta: float
