"""REINFORCE: one gradient step on each batch of whole episodes.

The critic is trained in every form, because it stands in for the rest of an episode that a time
limit cut. `baseline` decides only whether it is also subtracted from the returns. The loss is the
plain policy gradient of `OnPolicy`.
"""

from dataclasses import dataclass
from typing import Literal

from rlcore.algorithms.on_policy import OnPolicy
from rlcore.collect.collector import Collector
from rlcore.functional.returns import at_episode_start, reward_to_go
from rlcore.interfaces import Estimates, Rollout
from rlcore.keys.types import Count


@dataclass(kw_only=True)
class Reinforce(OnPolicy):
    returns: Literal["reward_to_go", "trajectory"]
    baseline: Literal["learned", "none"]
    max_episode_steps: Count

    distributable = False  # whole episodes differ in length
    usual_size = 0.0  # a running mean of the earlier batches' steps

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
        uploaded = self.learner.upload(batch, rollout)
        self.learner.minimize(uploaded, self.terms(steps), self.learning_rate(steps))
        return estimates
