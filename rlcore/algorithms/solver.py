"""Runs an exact solver as an algorithm, so that it gets the same run folder as a learner."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rlcore.agents.tabular import TabularAgent
from rlcore.algorithms.base import Algorithm
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.interfaces import Estimates, Rollout, Setup, State
from rlcore.tabular.bellman import q_from_v
from rlcore.tabular.mdp import FiniteMDP
from rlcore.tabular.report import report
from rlcore.tabular.solvers import Solution


class Solver(Algorithm):
    """The envs take one step an iteration, which gives the charts their axis and nothing more."""

    charts_every_update = True
    learns_from_experience = False
    unsaved = ("_solutions", "solution")  # `load_state_dict` works them out again

    @abstractmethod
    def solutions(self, mdp: FiniteMDP, gamma: float) -> Iterator[Solution]:
        """One for each iteration, ending with the optimal one."""

    def build_agent(self, setup: Setup) -> TabularAgent:
        return TabularAgent(setup)

    def start(self, agent: TabularAgent, setup: Setup) -> None:
        if setup.mdp is None:
            raise RlcoreError(
                "A solver needs the env's table of transitions, and this env gives none. "
                "Use algo=q_learning, or an env such as env=maze."
            )
        self.agent, self.mdp, self.total_steps = agent, setup.mdp, setup.total_steps
        agent.met_masks = not setup.mdp.legal[~setup.mdp.terminal].all()
        self._solutions = self.solutions(setup.mdp, setup.gamma)
        self.iterations = 0
        self._iterate(1)  # so that an MDP with no solution is refused before the run begins

    def collect(self, collector: Collector, steps: int) -> Rollout:
        # Updates grow longer, so that thousands of sweeps make dozens of points on a chart.
        count = 1 + self.iterations // 10
        # `total_steps` never cuts a solver short: its last update goes on to the end.
        is_last = steps + count * collector.env.num_envs >= self.total_steps
        if is_last:
            self._iterate(np.inf)
        elif steps > 0:  # the first update shows the iteration that `start` took
            self._iterate(count)
        self.converged = self.solution.optimal
        return collector.steps(count)

    def estimate(self, rollout: Rollout) -> Estimates:
        """Over every legal action in every state, each counted once."""
        pairs = np.nonzero(self.mdp.legal)
        states, actions = pairs
        q, values = self.agent.q[pairs], self.agent.q.max(axis=1)
        target = q_from_v(self.mdp, values, self.agent.gamma)[pairs]
        return Estimates(states[:, None], actions[:, None], q - values[states], q, target)

    def update(self, rollout: Rollout, steps: int) -> None:
        """A solver learns nothing from experience."""

    def _iterate(self, count: float) -> None:
        stop = self.iterations + count
        while self.iterations < stop:
            solution = next(self._solutions, None)
            if solution is None:
                break
            self.solution = solution
            self.iterations += 1
        self.agent.q[...] = self.solution.q
        self.agent.chosen[...] = self.solution.policy[:, None] == np.arange(self.mdp.num_actions)

    def metrics(self) -> dict[str, float]:
        return {"loss/value": self.solution.residual, "solver/iterations": self.iterations}

    def state_dict(self) -> State:
        return {"iterations": self.iterations, "converged": self.converged}

    def load_state_dict(self, state: State) -> None:
        self._iterate(state["iterations"] - self.iterations)
        self.converged = state["converged"]

    def report(self, run_dir: Path) -> str:
        values, q, policy, *_ = self.solution
        title = f"Optimal after {self.iterations:,} iterations at discount {self.agent.gamma}"
        return report(self.mdp, values, q, policy, title, run_dir)
