"""Value iteration: V(s) = max over a of E[r + gamma V(s')], repeated until nothing changes."""

from collections.abc import Iterator

from rlcore.algorithms.solver import Solver
from rlcore.tabular.mdp import FiniteMDP
from rlcore.tabular.solvers import Solution, value_iteration_steps


class ValueIteration(Solver):
    def solutions(self, mdp: FiniteMDP, gamma: float) -> Iterator[Solution]:
        return value_iteration_steps(mdp, gamma)
