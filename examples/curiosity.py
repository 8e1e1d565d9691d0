"""An intrinsic reward: random network distillation pays the agent for unfamiliar observations.

rlcore-train algo=curiosity.CuriousPPO env=mountain_car algo.bonus=0.5
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.ppo import PPO
from rlcore.interfaces import Rollout, Setup
from rlcore.learners.batches import PolicyBatch, PolicyTerms


@dataclass(kw_only=True)
class CuriousPPO(PPO):
    bonus: float

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        """Modules that are made here are trained with the loss, and saved with the run."""
        super().start(agent, setup)
        layout = agent.observations.layout
        width = layout.features + sum(math.prod(image.shape) for image in layout.images)
        self.predictor, self.secret = (
            nn.Sequential(nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, 16)) for _ in range(2)
        )
        self.secret.requires_grad_(False)

    def surprise(self, obs: Tensor) -> Tensor:
        """How badly the predictor imitates the fixed random network on rows [B, W], as [B]."""
        inputs = self.agent.normalizer(obs)
        if isinstance(inputs, tuple):  # the features, and then each image
            inputs = torch.cat([part.flatten(1) for part in inputs], 1)
        return (self.predictor(inputs) - self.secret(inputs)).square().mean(1)

    @torch.no_grad()
    def absorb(self, rollout: Rollout) -> Rollout:
        """`episode/return` has been charted by now, so the bonus stays out of it."""
        rows = torch.from_numpy(rollout.next_obs).flatten(0, 1).to(self.setup.device)
        surprise = self.surprise(rows)
        bonus = (self.bonus * surprise / surprise.mean()).view(rollout.reward.shape)
        return rollout._replace(reward=rollout.reward + bonus.cpu().numpy())

    def loss(self, batch: PolicyBatch, terms: PolicyTerms) -> tuple[Tensor, dict[str, Tensor]]:
        loss, metrics = super().loss(batch, terms)
        surprise = self.surprise(batch.obs).mean()
        return loss + surprise, metrics | {"loss/surprise": surprise}
