"""Advantage actor-critic: one gradient step on each short rollout, with GAE."""

from dataclasses import dataclass

import numpy as np

from rlcore.algorithms.deep import PolicyGradientAlgorithm
from rlcore.collect.collector import Collector
from rlcore.functional.returns import gae
from rlcore.interfaces import Estimates, Rollout
from rlcore.keys.types import Fraction


@dataclass(kw_only=True)
class A2C(PolicyGradientAlgorithm):
    gae_lambda: Fraction

    def collect(self, collector: Collector, steps: int) -> Rollout:
        return collector.steps(self.rollout_steps)

    def estimate(self, rollout: Rollout) -> Estimates:
        value, next_value = self.agent.rollout_values(rollout)
        advantage = gae(rollout, value, next_value, self.gamma, self.gae_lambda)
        return Estimates.of(rollout, advantage, value, target=value + advantage)

    def update(self, rollout: Rollout, steps: int) -> None:
        batch = self.batch(rollout, self.estimate(rollout))
        batch, rows = self.learner.upload(batch, np.arange(rollout.reward.size))
        self.learner.step(batch, rows, self.terms(steps), self.learning_rate(steps))
