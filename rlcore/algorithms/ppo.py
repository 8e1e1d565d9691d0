"""Proximal policy optimisation: several passes over each rollout, with a clipped objective."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.on_policy import OnPolicy
from rlcore.functional import losses
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import ActionLayout, Estimates, ObservationLayout, Rollout, Setup
from rlcore.keys.types import Count, Fraction, NonNegative, Positive, Real, Schedule
from rlcore.learners.batches import PolicyBatch, PolicyTerms, minibatches
from rlcore.networks.network import MakeTorso
from rlcore.networks.targets import follow, frozen_copy

LEAST_REFERENCE_LAG = 20_000  # steps; a reference that keeps up with the policy damps nothing


@dataclass(kw_only=True)
class PPO(OnPolicy):
    advantage_floor: NonNegative
    gae_lambda: Fraction
    epochs: Count
    minibatch_size: Count
    clip: Positive
    clip_schedule: Schedule
    dual_clip: Annotated[Real, Field(gt=1)] | None
    target_kl: Positive | None
    shared_torso: bool = False
    reference_coef: NonNegative = 0.0
    reference_lag: Positive = 0.04

    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        model: Any = super().build_model(observations, actions, make_torso)
        if self.shared_torso and not observations.has_critic_only:
            model.share_torso()
        return model

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        if self.reference_coef:
            self.reference = frozen_copy(agent.model)

    def estimate(self, rollout: Rollout) -> Estimates:
        return self.gae_estimates(rollout, self.gae_lambda)

    def update(self, rollout: Rollout, steps: int) -> Estimates:
        estimates = self.estimate(rollout)
        batch = self.learner.upload(self.batch(rollout, estimates), rollout)
        if self.reference_coef:
            self.move_reference(steps, rollout.reward.size * self.setup.ranks)
            self.pull_towards_reference(batch)
        terms, lr = self.terms(steps), self.learning_rate(steps)
        count = math.ceil(rollout.reward.size / self.minibatch_size)
        for _ in range(self.epochs):
            self.learner.minimize(batch, terms, lr, minibatches(self.rng, len(batch), count))
            if self.target_kl and self.learner.latest("policy/approx_kl") > self.target_kl:
                break
        return estimates

    def move_reference(self, steps: int, new_steps: int) -> None:
        """It is a running average of the policy's weights, which slows to a halt by the end."""
        left = 1 - steps / self.total_steps
        lag = max(self.reference_lag * self.total_steps, LEAST_REFERENCE_LAG)
        share = left * new_steps / lag
        follow(self.reference, self.agent.model, min(share, 1.0))

    def pull_towards_reference(self, batch: Any) -> None:
        """Add the gradient of KL(policy, reference) to that of the loss, by way of the advantages.

        In a game whose best play is mixed, self-play circles round it. The pull makes it settle,
        and the point on which it settles nears the equilibrium as the reference follows.
        """
        (measured,) = self.learner.measure(self.reference_log_prob, batch)
        log_prob: Any = measured.reshape(batch.log_prob.shape)
        if isinstance(batch.log_prob, Tensor):
            log_prob = batch.log_prob.new_tensor(log_prob)
        batch.advantage = batch.advantage - self.reference_coef * (batch.log_prob - log_prob)

    def reference_log_prob(self, batch: PolicyBatch) -> tuple[Tensor]:
        return (self.reference(batch.inputs, batch.mask, batch.action)[0],)

    def terms(self, steps: int) -> PolicyTerms:
        terms = super().terms(steps)
        terms.clip = float(scheduled(self.clip, self.clip_schedule, steps / self.total_steps))
        terms.dual_clip = float(self.dual_clip or math.inf)
        return terms

    def loss(self, batch: PolicyBatch, terms: PolicyTerms) -> tuple[Tensor, dict[str, Tensor]]:
        log_prob, entropy, value = self.agent.model(batch.inputs, batch.mask, batch.action)
        log_ratio = log_prob - batch.log_prob
        ratio = log_ratio.exp()
        policy_loss = losses.clipped_policy_loss(
            ratio, batch.advantage, terms.clip, terms.dual_clip
        )
        value_loss = losses.value_loss(value, batch.target)
        entropy = entropy.mean()
        loss = policy_loss + terms.value_coef * value_loss - terms.entropy_coef * entropy
        return loss, {
            "loss/value": value_loss,
            "loss/policy": policy_loss,
            "policy/entropy": entropy,
            "policy/approx_kl": losses.approximate_kl(ratio.detach(), log_ratio.detach()),
            "policy/clip_fraction": losses.clip_fraction(ratio.detach(), terms.clip),
        }
