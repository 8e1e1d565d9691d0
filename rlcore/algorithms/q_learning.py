"""Q-learning: the next state is worth its best action, whatever the agent goes on to do.

It therefore learns the optimal values while it explores.
"""

from rlcore.algorithms.table_learner import TableLearner
from rlcore.interfaces import Array, Rollout


class QLearning(TableLearner):
    def next_values(self, rollout: Rollout, rng: Array) -> Array:
        return self.agent.values(rollout.next_obs, rollout.next_mask)
