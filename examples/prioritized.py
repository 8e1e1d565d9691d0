"""Prioritised replay: DQN learns most often from the steps that it predicts worst.

rlcore-train algo=prioritized.PrioritizedDQN env=small_tasks:Quiz-v0 total_steps=20_000
"""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.dqn import DQN
from rlcore.interfaces import Rollout, Setup
from rlcore.learners.batches import TDBatch, Terms


@dataclass(kw_only=True)
class PrioritizedDQN(DQN):
    alpha: float = 0.6  # a step's priority is its error to this power, so 0 is uniform replay
    beta: float = 0.4  # how far weights undo the bias of that sampling, from 0 to 1
    temperature: None = None  # the loss below has neither Munchausen targets
    huber_delta: None = None  # nor a Huber error

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        self.priorities = np.zeros(self.replay.capacity)  # of each slot, and saved with the run

    def absorb(self, rollout: Rollout) -> Rollout:
        """New steps get the highest priority, so that each is soon learned from."""
        rollout = super().absorb(rollout)
        self.priorities[self.replay.newest(rollout.reward.size)] = self.priorities.max() or 1.0
        return rollout

    def sample_slots(self, count: int) -> np.ndarray:
        totals = self.priorities[: len(self.replay)].cumsum()
        return totals.searchsorted(self.rng.random(count) * totals[-1])

    def batch(self, slots: np.ndarray) -> TDBatch:
        batch = super().batch(slots)
        batch.weight = self.priorities[slots] ** -self.beta
        return batch

    def loss(self, batch: TDBatch, terms: Terms) -> tuple[Tensor, dict, dict]:
        q, target = self.values_and_targets(batch)
        error = q - target
        loss = (batch.weight / batch.weight.max() * error.square()).mean()
        return loss, {"loss/value": loss}, {"error": error}

    def update_priorities(self, slots: np.ndarray, row_values: dict[str, np.ndarray]) -> None:
        self.priorities[slots] = (np.abs(row_values["error"]) + 1e-6) ** self.alpha
