"""Deep Q-learning from a replay buffer, towards targets from a slowly refreshed copy."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.off_policy import OffPolicy
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.functional import losses
from rlcore.functional.distributions import log_softmax
from rlcore.functional.heads import sum_chosen
from rlcore.functional.schedules import crosses, linear
from rlcore.interfaces import ActionLayout, Array, Estimates, ObservationLayout, Rollout, Setup
from rlcore.keys.types import Count, Fraction, Positive
from rlcore.learners.batches import TDBatch, Terms
from rlcore.networks.models import QNetwork
from rlcore.networks.network import MakeTorso, evaluating
from rlcore.networks.targets import frozen_copy, hard_update


@dataclass(kw_only=True)
class DQN(OffPolicy):
    target_sync_steps: Count
    double: bool
    dueling: bool
    huber_delta: Positive | None
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction
    temperature: Positive | None  # set it for Munchausen targets and softmax exploration
    munchausen_weight: Fraction

    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        if actions.continuous:
            raise RlcoreError(
                "DQN needs discrete actions, but this env has continuous ones. "
                f"Use algo={'ppo, a2c or reinforce' if actions.heads else 'sac or ppo'}."
            )
        return QNetwork(observations, actions, make_torso, self.dueling, self.temperature)

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        self.target_network = frozen_copy(agent.model)
        self.learner = self.make_learner(self.loss)
        self._epsilon = 1.0

    def epsilon(self, steps: int) -> float:
        if self.plays_at_random(steps):
            return 1.0
        decay_steps = max(self.epsilon_fraction * self.total_steps, 1)
        return linear(self.epsilon_start, self.epsilon_end, steps / decay_steps)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        self._epsilon = self.epsilon(steps)
        return collector.steps(self.within_budget(self.rollout_steps, steps), self._epsilon)

    def update(self, rollout: Rollout, steps: int) -> None:
        if crosses(steps, steps + rollout.reward.size, self.target_sync_steps):
            self.sync_target()
        if not self.learning_has_started(rollout, steps):
            return
        slots, minibatches = self.sample_minibatches()
        batch = self.learner.upload(self.batch(slots))
        terms, lr = self.terms(steps), self.learning_rate(steps)
        row_values = self.learner.minimize(batch, terms, lr, minibatches)
        if row_values:
            self.update_priorities(slots, row_values)

    def sync_target(self) -> None:
        hard_update(self.target_network, self.agent.model)

    def batch(self, slots: Array) -> TDBatch:
        return self.replay_batch(slots)

    def loss(self, batch: TDBatch, terms: Terms) -> tuple[Tensor, dict[str, Tensor]]:
        q, target, *munchausen = self.values_and_targets(batch)
        value_loss = losses.value_loss(q, target, self.huber_delta)
        loss = value_loss
        if munchausen:
            preference, soft_target = munchausen
            loss = loss + losses.value_loss(preference, soft_target, self.huber_delta)
        return loss, {"loss/value": value_loss}

    def values_and_targets(self, batch: TDBatch) -> tuple[Tensor, ...]:
        """Q of each action taken and its target, [B]; then the same for any preferences."""
        if self.temperature:
            return self.munchausen_values_and_targets(batch, self.temperature)
        model, heads = self.agent.model, self.agent.model.heads
        with torch.no_grad():
            next_q = selector = self.target_network(batch.next_inputs)
            if self.double:
                with evaluating(model):  # or next states would enter a batch norm's statistics
                    selector = model(batch.next_inputs)
            target = losses.td_target(
                batch.reward, batch.discount, next_q, selector, batch.next_mask, heads
            )
        return sum_chosen(model(batch.inputs), batch.action, heads), target

    def munchausen_values_and_targets(
        self, batch: TDBatch, temperature: float
    ) -> tuple[Tensor, ...]:
        """An action's preference is the soft value plus `temperature` times its log-probability."""
        model, frozen, heads = self.agent.model, self.target_network, self.agent.model.heads
        with torch.no_grad():
            next_q, next_soft_value = frozen.q_and_soft_value(batch.next_inputs)
            selector = frozen.logits(batch.next_inputs)
            target = losses.td_target(
                batch.reward, batch.discount, next_q, selector, batch.next_mask, heads
            )
            bonus = self.munchausen_weight * losses.munchausen_bonus(
                frozen.logits(batch.inputs), batch.mask, batch.action, heads, temperature
            )
            soft_target = batch.reward + bonus + batch.discount * next_soft_value
        q, soft_value = model.q_and_soft_value(batch.inputs)
        log_probs = log_softmax(model.logits(batch.inputs), batch.mask, heads)
        preference = soft_value + temperature * sum_chosen(log_probs, batch.action, heads)
        return sum_chosen(q, batch.action, heads), target, preference, soft_target

    def estimate(self, rollout: Rollout) -> Estimates:
        """Over the newest steps in the replay, since one rollout holds too few to chart."""
        batch = self.batch(self._charted_slots())
        q, target, *_ = self.learner.measure(self.values_and_targets, batch)
        value, scale = self.agent.values(batch.obs, batch.mask), self.agent.scaler.scale
        q, target = q * scale, target * scale
        return self._charted(batch, advantage=q - value, value=q, target=target)

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"policy/epsilon": self._epsilon}
