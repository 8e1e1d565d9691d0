"""Deep Q-learning from a replay buffer, towards targets from a slowly refreshed copy."""

import copy
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.base import Algorithm
from rlcore.collect.buffer import ReplayBuffer
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.functional import losses
from rlcore.functional.distributions import log_softmax
from rlcore.functional.heads import sum_chosen
from rlcore.functional.schedules import crosses, linear
from rlcore.interfaces import (
    ActionLayout,
    Array,
    Estimates,
    ObservationLayout,
    Rollout,
    Setup,
    State,
)
from rlcore.keys.types import Count, Fraction, Natural, Positive, Schedule
from rlcore.learners.batches import TDBatch, Terms
from rlcore.learners.learner import Learner
from rlcore.networks.models import QNetwork
from rlcore.networks.network import MakeTorso, evaluating


@dataclass(kw_only=True)
class DQN(Algorithm):
    rollout_steps: Count
    lr: Positive
    lr_schedule: Schedule
    max_grad_norm: Positive
    adam_eps: Positive
    minibatch_size: Annotated[Count, Field(le=1_000_000)]
    gradient_steps: Annotated[Count, Field(le=10_000)]
    buffer_size: Count
    learning_starts: Natural
    target_sync_steps: Count
    n_step: Count
    double: bool
    dueling: bool
    huber_delta: Positive | None
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction
    temperature: Positive | None  # set it for Munchausen targets and softmax exploration
    munchausen_weight: Fraction

    def build_agent(self, setup: Setup) -> NeuralAgent:
        return NeuralAgent(setup, self.build_model, on_policy=False)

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
        layouts = agent.observations.layout, agent.actions.layout
        self.replay = ReplayBuffer(self.buffer_size, setup.num_envs, *layouts)
        self.target_network = copy.deepcopy(agent.model).eval().requires_grad_(False)
        self.learner = Learner(self.loss, max_grad_norm=self.max_grad_norm, adam_eps=self.adam_eps)
        self._epsilon = 1.0

    def epsilon(self, steps: int) -> float:
        if steps < self.learning_starts and not self.setup.pretrained:
            return 1.0
        decay_steps = max(self.epsilon_fraction * self.total_steps, 1)
        return linear(self.epsilon_start, self.epsilon_end, steps / decay_steps)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        self._epsilon = self.epsilon(steps)
        return collector.steps(self.within_budget(self.rollout_steps, steps), self._epsilon)

    def absorb(self, rollout: Rollout) -> Rollout:
        self.replay.add(rollout)
        return rollout

    def update(self, rollout: Rollout, steps: int) -> None:
        steps_after = steps + rollout.reward.size
        if crosses(steps, steps_after, self.target_sync_steps):
            self.sync_target()
        if steps_after >= self.learning_starts:
            slots, minibatches = self.replay.sample(
                self.rng, self.gradient_steps, self.minibatch_size
            )
            batch = self.learner.upload(self.batch(slots))
            self.learner.minimize(batch, self.terms(steps), self.learning_rate(steps), minibatches)

    def sync_target(self) -> None:
        own = self.agent.model.state_dict(keep_vars=True)
        for key, target in self.target_network.state_dict().items():
            target.copy_(own[key].detach())

    def batch(self, slots: Array) -> TDBatch:
        """The n-step transitions from `slots` [B] of the replay, in the network's units."""
        return self.replay.transitions(slots, self.n_step, self.gamma, self.agent.scaler.scale)

    def terms(self, steps: int) -> Terms:
        return Terms()

    def loss(self, batch: TDBatch, terms: Terms) -> tuple[Tensor, dict[str, Tensor]]:
        q, target, *preference = self.values_and_targets(batch)
        value_loss = loss = losses.value_loss(q, target, self.huber_delta)
        if preference:
            loss = loss + losses.value_loss(preference[0], preference[1], self.huber_delta)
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
        batch = self.batch(self.replay.newest())
        q, target = self.learner.measure(self.values_and_targets, batch)[:2]
        value, scale = self.agent.values(batch.obs, batch.mask), self.agent.scaler.scale
        return Estimates(batch.obs, batch.action, q * scale - value, q * scale, target * scale)

    def episodes_restarted(self) -> None:
        self.replay.cut()

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"policy/epsilon": self._epsilon}

    def state_dict(self) -> State:
        return super().state_dict() | {"replay": self.replay.state_dict()}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.replay.load_state_dict(state["replay"])
