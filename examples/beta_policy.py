"""PPO with a Beta policy (Chou et al., 2017), whose actions never leave their bounds.

rlcore-train --config-dir configs algo=beta_ppo env=pendulum
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.distributions import Beta
from torch.nn import functional as F

from rlcore.algorithms.ppo import PPO
from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout, ObservationLayout
from rlcore.networks.network import MakeTorso, Network

CELLS = 128  # over which `quantile` adds up the density


class BetaActorCritic(nn.Module):
    def __init__(self, layout: ObservationLayout, continuous: int, make_torso: MakeTorso) -> None:
        super().__init__()
        self.actor = Network(layout, make_torso, 2 * continuous, 0.01)
        self.critic = Network(layout, make_torso, 1, 1.0)

    def policy(self, inputs: Tensor) -> Beta:
        """Over 0..1, for each continuous value. Concentrations above 1 give it a single peak."""
        alpha, beta = (F.softplus(self.actor(inputs)) + 1).chunk(2, 1)
        return Beta(alpha, beta, validate_args=False)

    def forward(self, inputs: Tensor, mask: Tensor, action: Tensor) -> tuple[Tensor, ...]:
        """The action's log-probability, the policy's entropy and the value, each [B]."""
        policy = self.policy(inputs)
        log_prob = policy.log_prob((action + 1) / 2).sum(1)
        return log_prob, policy.entropy().sum(1), self.critic(inputs).squeeze(1)

    def act(
        self, inputs: Tensor, mask: Tensor, memory: Tensor, noise: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        policy = self.policy(inputs)
        share = policy.mean if noise is None else quantile(policy, torch.special.ndtr(noise))
        share = share.clamp(1e-6, 1 - 1e-6)
        return 2 * share - 1, policy.log_prob(share).sum(1), memory

    def value(self, inputs: Tensor, mask: Tensor, memory: Tensor) -> Tensor:
        return self.critic(inputs).squeeze(1)


def quantile(policy: Beta, level: Tensor) -> Tensor:
    """A model makes its sample [B, C] of the noise that it is handed, and Beta has no `icdf`."""
    middles = (torch.arange(CELLS, device=level.device) + 0.5) / CELLS
    alpha, beta = policy.concentration1[..., None], policy.concentration0[..., None]
    chances = ((alpha - 1) * middles.log() + (beta - 1) * (1 - middles).log()).softmax(2)
    below = chances.cumsum(2) - chances
    passed = (level[..., None] - below) / chances.clamp(min=1e-12)
    return passed.clamp(0, 1).mean(2)


@dataclass(kw_only=True)
class BetaPPO(PPO):
    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        if actions.heads:
            raise RlcoreError("A Beta policy needs continuous actions. Use algo=ppo.")
        return BetaActorCritic(observations, actions.continuous, make_torso)
