"""REINFORCE: one gradient step on each batch of whole episodes.

The critic is trained in every form, because it stands in for the rest of an episode that a time
limit cut. `baseline` decides only whether it is also subtracted from the returns.
"""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.base import Algorithm
from rlcore.algorithms.policy_gradient import actor_critic_loss, policy_batch
from rlcore.collect.collector import Collector
from rlcore.functional.returns import at_episode_start, reward_to_go
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import ActionLayout, Estimates, ObservationLayout, Rollout, Setup, State
from rlcore.keys.types import Count, NonNegative, Positive, Real, Schedule
from rlcore.learners.batches import PolicyBatch, PolicyTerms
from rlcore.learners.learner import Learner
from rlcore.networks.models import ActorCritic
from rlcore.networks.network import MakeTorso


@dataclass(kw_only=True)
class Reinforce(Algorithm):
    rollout_steps: Count
    lr: Positive
    lr_schedule: Schedule
    max_grad_norm: Positive
    adam_eps: Positive
    entropy_coef: NonNegative
    entropy_schedule: Schedule
    value_coef: NonNegative
    normalize_advantages: bool
    initial_log_std: Real
    returns: Literal["reward_to_go", "trajectory"]
    baseline: Literal["learned", "none"]
    max_episode_steps: Count

    usual_size = 0.0  # a running mean of the earlier batches' steps

    def build_agent(self, setup: Setup) -> NeuralAgent:
        return NeuralAgent(setup, self.build_model)

    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        return ActorCritic(observations, actions, make_torso, self.initial_log_std)

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        self.learner = Learner(self.loss, max_grad_norm=self.max_grad_norm, adam_eps=self.adam_eps)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        return collector.episodes(
            self.within_budget(self.rollout_steps, steps), self.max_episode_steps
        )

    def estimate(self, rollout: Rollout) -> Estimates:
        value, next_value = self.agent.rollout_values(rollout)
        returns = reward_to_go(rollout, next_value, self.gamma)
        advantage = returns - value if self.baseline == "learned" else returns
        if self.returns == "trajectory":
            advantage = at_episode_start(advantage, rollout.terminated | rollout.truncated)
        return Estimates.of(rollout, advantage, value, target=returns)

    def update(self, rollout: Rollout, steps: int) -> Estimates:
        estimates = self.estimate(rollout)
        size = rollout.reward.size
        batch = self.batch(rollout, estimates)
        # The gradient is a sum over steps. Dividing by this batch's own length, as the loss's
        # mean does, would let short episodes count for more, so divide by the usual length.
        usual_size = self.usual_size or size
        batch.advantage *= size / usual_size
        self.usual_size = 0.9 * usual_size + 0.1 * size
        self.learner.minimize(
            self.learner.upload(batch, rollout), self.terms(steps), self.learning_rate(steps)
        )
        return estimates

    def batch(self, rollout: Rollout, estimates: Estimates) -> PolicyBatch:
        return policy_batch(self.agent, rollout, estimates, self.normalize_advantages)

    def terms(self, steps: int) -> PolicyTerms:
        entropy_coef = scheduled(self.entropy_coef, self.entropy_schedule, steps / self.total_steps)
        return PolicyTerms(entropy_coef=float(entropy_coef), value_coef=float(self.value_coef))

    def loss(self, batch: PolicyBatch, terms: PolicyTerms) -> tuple[Tensor, dict[str, Tensor]]:
        return actor_critic_loss(self.agent.model, batch, terms)

    def state_dict(self) -> State:
        return super().state_dict() | {"usual_size": self.usual_size}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.usual_size = state["usual_size"]
