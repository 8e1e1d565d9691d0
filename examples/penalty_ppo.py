"""A custom algorithm: PPO with a penalty on the KL divergence in place of clipping.

rlcore-train --config-dir configs algo=penalty_ppo env=cartpole algo.penalty=2
"""

from dataclasses import dataclass

from torch import Tensor

from rlcore.algorithms.ppo import PPO
from rlcore.functional import losses
from rlcore.learners.batches import PolicyBatch, PolicyTerms


@dataclass(kw_only=True)
class PenaltyPPO(PPO):
    penalty: float  # a new field is a new config key

    def loss(self, batch: PolicyBatch, terms: PolicyTerms) -> tuple[Tensor, dict[str, Tensor]]:
        log_prob, entropy, value = self.agent.model(batch.inputs, batch.mask, batch.action)
        log_ratio = log_prob - batch.log_prob
        kl = losses.approximate_kl(log_ratio.exp(), log_ratio)
        policy_loss = self.penalty * kl - (log_ratio.exp() * batch.advantage).mean()
        value_loss = losses.value_loss(value, batch.target)
        loss = policy_loss + terms.value_coef * value_loss - terms.entropy_coef * entropy.mean()
        return loss, {"loss/policy": policy_loss, "loss/value": value_loss, "policy/approx_kl": kl}
