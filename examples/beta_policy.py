"""PPO with a Beta policy (Chou et al., 2017), whose actions never leave their bounds.

rlcore-train --config-dir configs algo=beta_ppo env=pendulum
"""

import torch
from torch import Tensor
from torch.distributions import Beta
from torch.nn import functional as F

from rlcore.algorithms.ppo import PPO
from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout
from rlcore.networks.distribution import ActionDistribution

CELLS = 128  # over which `quantile` adds up the density


class BetaDistribution(ActionDistribution):
    has_log_std = False

    @staticmethod
    def width(actions: ActionLayout) -> int:
        if actions.heads:
            raise RlcoreError("A Beta policy needs continuous actions. Use algo=ppo.")
        return 2 * actions.continuous

    def __init__(self, actions: ActionLayout, scores: Tensor, mask: Tensor, log_std: None) -> None:
        # Over 0..1, for each continuous value. Concentrations above 1 give it a single peak.
        self.beta = Beta(*(F.softplus(scores) + 1).chunk(2, 1), validate_args=False)

    def sample(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        share = quantile(self.beta, torch.special.ndtr(noise)).clamp(1e-6, 1 - 1e-6)
        return 2 * share - 1, self.beta.log_prob(share).sum(1)

    def greedy(self) -> Tensor:
        return 2 * self.beta.mean - 1

    def log_prob(self, action: Tensor) -> Tensor:
        return self.beta.log_prob((action + 1) / 2).sum(1)

    def entropy(self) -> Tensor:
        return self.beta.entropy().sum(1)


def quantile(policy: Beta, level: Tensor) -> Tensor:
    """A sample [B, C] is made of the noise that is handed in, and Beta has no `icdf`."""
    middles = (torch.arange(CELLS, device=level.device) + 0.5) / CELLS
    alpha, beta = policy.concentration1[..., None], policy.concentration0[..., None]
    chances = ((alpha - 1) * middles.log() + (beta - 1) * (1 - middles).log()).softmax(2)
    below = chances.cumsum(2) - chances
    passed = (level[..., None] - below) / chances.clamp(min=1e-12)
    return passed.clamp(0, 1).mean(2)


class BetaPPO(PPO):
    distribution = BetaDistribution
