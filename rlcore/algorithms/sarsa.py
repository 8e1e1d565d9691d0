"""SARSA: the next state is worth the action that the agent takes there.

It therefore learns the values of its exploring policy, and keeps clear of costly slips.
"""

from rlcore.agents.tabular import ExploringTabularAgent
from rlcore.algorithms.table_learner import TableLearner
from rlcore.collect.collector import Collector
from rlcore.interfaces import Array, Rollout, Setup


class Sarsa(TableLearner):
    agent: ExploringTabularAgent

    def build_agent(self, setup: Setup) -> ExploringTabularAgent:
        return ExploringTabularAgent(setup, self.initial_q)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        self.agent.epsilon = self.epsilon(steps)
        return super().collect(collector, steps)

    def next_values(self, rollout: Rollout, rng: Array) -> Array:
        # At a time limit or the rollout's end no next action was taken, so draw one.
        obs, mask = (rows.reshape(len(rng), -1) for rows in (rollout.next_obs, rollout.next_mask))
        next_action = self.agent.choose(obs, mask, rng).reshape(rollout.action.shape)
        went_on = ~(rollout.terminated | rollout.truncated)[:-1]
        next_action[:-1][went_on] = rollout.action[1:][went_on]
        return self.q_of(rollout.next_obs, next_action)
