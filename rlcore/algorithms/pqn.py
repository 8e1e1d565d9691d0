"""Parallelised Q-learning: Q(λ) on each fresh rollout, with no replay and no target network."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.base import Algorithm
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.functional import losses
from rlcore.functional.heads import sum_chosen
from rlcore.functional.returns import lambda_returns
from rlcore.functional.schedules import linear
from rlcore.interfaces import ActionLayout, Array, Estimates, ObservationLayout, Rollout, Setup
from rlcore.keys.types import Count, Fraction, Positive, Schedule
from rlcore.learners.batches import Batch, Terms, minibatches
from rlcore.networks.models import QNetwork
from rlcore.networks.network import MakeTorso


@dataclass(kw_only=True)
class PQN(Algorithm):
    rollout_steps: Count
    lr: Positive
    lr_schedule: Schedule
    max_grad_norm: Positive
    adam_eps: Positive
    q_lambda: Fraction
    epochs: Count
    minibatch_size: Count
    dueling: bool
    value_unit: Literal["return", "reward"]
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction

    distributable = True

    def build_agent(self, setup: Setup) -> NeuralAgent:
        agent = NeuralAgent(setup, self.build_model, on_policy=False)
        if self.value_unit == "reward":
            agent.scaler.gamma = 0.0  # its returns are then single rewards
        return agent

    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        if actions.continuous:
            raise RlcoreError(
                "PQN needs discrete actions, but this env has continuous ones. Use algo=ppo."
            )
        return QNetwork(observations, actions, make_torso, self.dueling)

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        self.learner = self.make_learner(self.loss)
        self._epsilon = self.epsilon(0)

    def epsilon(self, steps: int) -> float:
        decay_steps = max(self.epsilon_fraction * self.total_steps, 1)
        return linear(self.epsilon_start, self.epsilon_end, steps / decay_steps)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        self._epsilon = self.epsilon(steps)
        return collector.steps(self.within_budget(self.rollout_steps, steps), self._epsilon)

    def targets(self, rollout: Rollout) -> Array:
        """Q(λ) returns [T, N] in the env's units. A state's value is its best legal Q."""
        _, next_value = self.agent.rollout_values(rollout)
        return lambda_returns(rollout, next_value, self.gamma, self.q_lambda)

    def update(self, rollout: Rollout, steps: int) -> None:
        batch = self.learner.upload(self.batch(rollout), rollout)
        terms, lr = self.terms(steps), self.learning_rate(steps)
        count = math.ceil(rollout.reward.size / self.minibatch_size)
        for _ in range(self.epochs):
            self.learner.minimize(batch, terms, lr, minibatches(self.rng, len(batch), count))

    def batch(self, rollout: Rollout) -> Batch:
        """The rollout's T * N steps, with their targets in the network's units."""
        target = self.targets(rollout) / self.agent.scaler.scale
        batch = Batch(obs=_rows(rollout.obs), mask=_rows(rollout.mask))
        batch.action, batch.target = _rows(rollout.action), _rows(target).astype(np.float32)
        for name, values in rollout.extras.items():
            batch.set_extra(name, _rows(values))
        return batch

    def terms(self, steps: int) -> Terms:
        """Coefficients for the loss. The built-in one needs none."""
        return Terms()

    def loss(self, batch: Batch, terms: Terms) -> tuple[Tensor, dict[str, Tensor]]:
        model = self.agent.model
        q = sum_chosen(model(batch.inputs), batch.action, model.heads)
        value_loss = losses.value_loss(q, batch.target)
        return value_loss, {"loss/value": value_loss}

    def estimate(self, rollout: Rollout) -> Estimates:
        """An action's advantage is what each of its heads gives up against the greedy action."""
        states = _rows(rollout.obs), _rows(rollout.mask), _rows(rollout.memory)
        value = self.agent.values(*states)
        gaps = self.agent.split(self.agent.action_values(*states) - value[:, None])
        rows, chosen = np.arange(len(value)), _rows(rollout.action).astype(np.int64).T
        advantage = np.sum([gap[rows, index] for gap, index in zip(gaps, chosen, strict=True)], 0)
        return Estimates.of(rollout, advantage, value + advantage, self.targets(rollout))

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"policy/epsilon": self._epsilon}


def _rows(field: Array) -> Array:
    """From [T, N, ...] to [T * N, ...]."""
    count, envs, *rest = field.shape
    return field.reshape(count * envs, *rest)
