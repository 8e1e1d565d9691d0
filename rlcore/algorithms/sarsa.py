"""SARSA: the next state is worth the action that the agent takes there.

It therefore learns the values of its exploring policy, and keeps clear of costly slips.
"""

from rlcore.algorithms.table_learner import TableLearner
from rlcore.interfaces import Array, Rollout


class Sarsa(TableLearner):
    def next_values(self, rollout: Rollout, rng: Array) -> Array:
        # At a time limit or the rollout's end no next action was taken, so draw one.
        obs, mask = (rows.reshape(len(rng), -1) for rows in (rollout.next_obs, rollout.next_mask))
        drawn = self.agent.choose(obs, mask, rng, epsilon=self.epsilon)
        next_action = drawn.reshape(rollout.action.shape)
        went_on = ~(rollout.terminated | rollout.truncated)[:-1]
        next_action[:-1][went_on] = rollout.action[1:][went_on]
        return self.q_of(rollout.next_obs, next_action)
