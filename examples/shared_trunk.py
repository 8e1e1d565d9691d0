"""A custom model: the actor and the critic share a trunk, on which a third head predicts rewards.

rlcore-train algo=shared_trunk.SharedTrunkPPO env=cartpole algo.reward_coef=0.1
"""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from rlcore.algorithms.ppo import PPO
from rlcore.interfaces import Estimates, Rollout
from rlcore.learners.batches import PolicyBatch, PolicyTerms


@dataclass(kw_only=True)
class SharedTrunkPPO(PPO):
    reward_coef: float

    def build_model(self, *arguments: Any) -> nn.Module:
        model: Any = super().build_model(*arguments)
        model.critic.torso = model.actor.torso
        model.reward_head = nn.Linear(model.actor.width, 1)
        return model

    def batch(self, rollout: Rollout, estimates: Estimates) -> PolicyBatch:
        batch = super().batch(rollout, estimates)
        batch.reward = rollout.reward.ravel() / self.agent.scaler.scale  # a field of our own
        return batch

    def loss(self, batch: PolicyBatch, terms: PolicyTerms) -> tuple[Tensor, dict[str, Tensor]]:
        loss, metrics = super().loss(batch, terms)
        model = self.agent.model
        predicted = model.reward_head(model.actor.hidden(batch.inputs)).squeeze(1)
        reward_loss = (predicted - batch.reward).square().mean()
        return loss + self.reward_coef * reward_loss, metrics | {"loss/reward": reward_loss}
