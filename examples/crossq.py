"""CrossQ (Bhatt et al., 2024): SAC with batch norm in its critics, and with no target networks.

The states and the next states go through the critics as one batch, so both share its statistics.
The paper's critics are far wider, and use batch renormalisation.

rlcore-train --config-dir configs algo=crossq env=pendulum
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from rlcore.algorithms.sac import SAC
from rlcore.interfaces import ActionLayout, ObservationLayout
from rlcore.learners.batches import TDBatch
from rlcore.networks.models import TwinCritics
from rlcore.networks.network import MakeTorso


@dataclass(kw_only=True)
class CrossQ(SAC):
    critic_width: int
    momentum: float  # of the batch norms' running statistics

    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        model: Any = super().build_model(observations, actions, make_torso)
        model.critics = TwinCritics(observations, actions.continuous, self.critic_torso)
        return model

    def critic_torso(self, layout: ObservationLayout) -> nn.Module:
        width, momentum = self.critic_width, self.momentum
        return nn.Sequential(
            nn.BatchNorm1d(layout.features, momentum=momentum),
            nn.Linear(layout.features, width),
            nn.ReLU(),
            nn.BatchNorm1d(width, momentum=momentum),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.BatchNorm1d(width, momentum=momentum),
        )

    def follow_critics(self) -> None:
        """There are no targets to move."""

    def values_and_target(self, batch: TDBatch) -> tuple[Tensor, Tensor, Tensor]:
        model = self.agent.model
        with torch.no_grad():
            next_action, log_prob = model.sample(batch.next_inputs, batch.next_noise)
        inputs = torch.cat([batch.inputs, batch.next_inputs])
        first, second = model.critics(inputs, torch.cat([batch.action, next_action]))
        (first, next_first), (second, next_second) = first.chunk(2), second.chunk(2)
        soft = torch.minimum(next_first, next_second) - self.log_temperature.exp() * log_prob
        return first, second, (batch.reward + batch.discount * soft).detach()
