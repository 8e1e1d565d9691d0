"""Policy iteration: solve for the policy's values, make it greedy in them, and repeat."""

from collections.abc import Iterator

from rlcore.algorithms.solver import Solver
from rlcore.tabular.mdp import FiniteMDP
from rlcore.tabular.solvers import Solution, policy_iteration_steps


class PolicyIteration(Solver):
    def solutions(self, mdp: FiniteMDP, gamma: float) -> Iterator[Solution]:
        return policy_iteration_steps(mdp, gamma)
