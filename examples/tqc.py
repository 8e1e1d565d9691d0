"""Truncated quantile critics (Kuznetsov et al., 2020): SAC whose critics learn quantiles of Q.

Dropping the highest of the pooled quantiles from the target takes the place of SAC's minimum.

rlcore-train --config-dir configs algo=tqc env=pendulum
"""

import dataclasses
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rlcore.algorithms.sac import SAC
from rlcore.interfaces import ActionLayout, ObservationLayout
from rlcore.learners.batches import TDBatch, Terms
from rlcore.networks.network import MakeTorso, Network


class QuantileCritics(nn.Module):
    def __init__(self, networks: list[Network]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def quantiles(self, inputs: Tensor, action: Tensor) -> Tensor:
        """[B, critics, quantiles]."""
        joined = torch.cat([action, inputs], 1)
        return torch.stack([network(joined) for network in self.networks], 1)

    def forward(self, inputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """SAC's actor climbs the lesser of two values [B]. Here both are the mean of all."""
        q = self.quantiles(inputs, action).mean((1, 2))
        return q, q


@dataclasses.dataclass(kw_only=True)
class TQC(SAC):
    critics: int
    quantiles: int
    dropped: int  # for each critic

    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        model: Any = super().build_model(observations, actions, make_torso)
        wider = dataclasses.replace(observations, numbers=observations.numbers + actions.continuous)
        networks = [Network(wider, make_torso, self.quantiles, 0.1) for _ in range(self.critics)]
        model.critics = QuantileCritics(networks)
        return model

    def critic_loss(self, batch: TDBatch, terms: Terms) -> tuple[Tensor, dict[str, Tensor]]:
        model = self.agent.model
        with torch.no_grad():
            action, log_prob = model.sample(batch.next_inputs, batch.next_noise)
            pooled = self.target_critics.quantiles(batch.next_inputs, action).flatten(1)
            kept = pooled.sort(1).values[:, : self.critics * (self.quantiles - self.dropped)]
            soft = kept - self.log_temperature.exp() * log_prob[:, None]
            target = batch.reward[:, None] + batch.discount[:, None] * soft
        loss = quantile_huber_loss(model.critics.quantiles(batch.inputs, batch.action), target)
        return loss, {"loss/value": loss}


def quantile_huber_loss(quantiles: Tensor, target: Tensor) -> Tensor:
    """Each of quantiles [B, critics, N] against each of the samples `target` [B, K]."""
    count = quantiles.shape[2]
    levels = (torch.arange(count, device=quantiles.device) + 0.5) / count
    error = target[:, None, None, :] - quantiles[..., None]
    weight = (levels[:, None] - (error < 0).float()).abs()
    return (weight * F.huber_loss(error, torch.zeros_like(error), reduction="none")).mean()
