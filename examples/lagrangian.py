"""A constraint: PPO keeps the mean of `info["cost"]` under a limit, with a Lagrange multiplier.

The agent learns from reward - multiplier * cost. The multiplier rises while the cost is above the
limit and falls while it is below, so it settles at the price for which the limit is just met.

rlcore-train algo=lagrangian.LagrangianPPO env=small_tasks:Throttle-v0 'env.extras=[cost]'
"""

from dataclasses import dataclass

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.ppo import PPO
from rlcore.interfaces import Rollout, Setup


@dataclass(kw_only=True)
class LagrangianPPO(PPO):
    cost_limit: float = 0.25  # on the mean cost of a step
    multiplier_lr: float = 1.0

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        # Plain attributes are saved with the run.
        self.multiplier = 0.0
        self.mean_cost = 0.0

    def absorb(self, rollout: Rollout) -> Rollout:
        """`episode/return` has been charted by now, so the penalty stays out of it."""
        cost = rollout.extras["cost"]  # [T, N]
        self.mean_cost = float(self.agent.all_gather(cost.ravel()).mean())
        excess = self.mean_cost - self.cost_limit
        self.multiplier = max(self.multiplier + self.multiplier_lr * excess, 0.0)
        return rollout._replace(reward=rollout.reward - self.multiplier * cost)

    def metrics(self) -> dict[str, float]:
        own = {"constraint/cost": self.mean_cost, "constraint/multiplier": self.multiplier}
        return super().metrics() | own
