"""The base of PPO, A2C and REINFORCE, which learn from each rollout and then discard it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.base import Algorithm
from rlcore.algorithms.policy_gradient import actor_critic_loss, policy_batch
from rlcore.algorithms.value_terms import add_term_heads, term_loss, term_targets
from rlcore.collect.collector import Collector
from rlcore.functional.returns import gae
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import ActionLayout, Estimates, ObservationLayout, Rollout, Setup
from rlcore.keys.types import Count, NonNegative, Positive, Real, Schedule
from rlcore.learners.batches import PolicyBatch, PolicyTerms
from rlcore.networks.distribution import ActionDistribution
from rlcore.networks.models import ActorCritic
from rlcore.networks.network import MakeTorso


@dataclass(kw_only=True)
class OnPolicy(Algorithm):
    """An actor and a critic, with one learner. A subclass gives `estimate` and `update`.

    The defaults are for a class of your own. The built-in ones take their values from configs/algo.
    """

    rollout_steps: Count = 32
    lr: Positive = 1e-3
    lr_schedule: Schedule = "linear"
    max_grad_norm: Positive = 0.5
    adam_eps: Positive = 1e-5
    entropy_coef: NonNegative = 0.001
    entropy_schedule: Schedule = "constant"
    value_coef: NonNegative = 0.5
    normalize_advantages: bool = False
    initial_log_std: Real = -0.5
    value_terms: Sequence[str] | None = None

    distributable = True
    distribution: ClassVar[type[ActionDistribution]] = ActionDistribution
    term_means = None  # of the last batch, for the charts

    def build_agent(self, setup: Setup) -> NeuralAgent:
        agent = NeuralAgent(setup, self.build_model)
        if self.value_terms:
            add_term_heads(agent, self.value_terms)
        return agent

    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        return ActorCritic(
            observations, actions, make_torso, self.initial_log_std, self.distribution
        )

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        self.learner = self.make_learner(self.loss_with_terms if self.value_terms else self.loss)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        return collector.steps(self.within_budget(self.rollout_steps, steps))

    def gae_estimates(self, rollout: Rollout, gae_lambda: float) -> Estimates:
        """Advantages by GAE, and the critic's targets that go with them."""
        value, next_value = self.agent.rollout_values(rollout)
        advantage = gae(rollout, value, next_value, self.gamma, gae_lambda)
        return Estimates.of(rollout, advantage, value, target=value + advantage)

    def batch(self, rollout: Rollout, estimates: Estimates) -> PolicyBatch:
        """It follows the keys `advantage_floor` and `gae_lambda`, if a subclass has them."""
        floor = getattr(self, "advantage_floor", 0)
        batch = policy_batch(self.agent, rollout, estimates, self.normalize_advantages, floor)
        if self.value_terms:
            gae_lambda = getattr(self, "gae_lambda", 1.0)
            batch.term_target, self.term_means = term_targets(
                self.agent, rollout, estimates, gae_lambda
            )
        return batch

    def terms(self, steps: int) -> PolicyTerms:
        entropy_coef = scheduled(self.entropy_coef, self.entropy_schedule, steps / self.total_steps)
        return PolicyTerms(entropy_coef=float(entropy_coef), value_coef=float(self.value_coef))

    def loss(self, batch: PolicyBatch, terms: PolicyTerms) -> tuple[Tensor, dict[str, Tensor]]:
        return actor_critic_loss(self.agent.model, batch, terms)

    def loss_with_terms(
        self, batch: PolicyBatch, terms: PolicyTerms
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Whichever `loss` a subclass has, and the errors of the values of `value_terms`."""
        loss, metrics = self.loss(batch, terms)
        error = term_loss(self.agent.model, batch)
        return loss + self.value_coef * error, metrics | {"loss/value_terms": error}

    def metrics(self) -> dict[str, float]:
        return super().metrics() | (self.term_means or {})
