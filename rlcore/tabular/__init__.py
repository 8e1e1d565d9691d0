"""Finite Markov decision processes and their exact solutions. Nothing here imports PyTorch.

Shapes: S states, A actions. A policy is an action for each state [S], or probabilities [S, A].
"""

from rlcore.tabular.bellman import (
    advantages,
    evaluate_policy,
    evaluate_policy_iteratively,
    greedy_policy,
    q_from_v,
    v_from_q,
)
from rlcore.tabular.gymnasium_table import mdp_from_gymnasium
from rlcore.tabular.mdp import FiniteMDP, Grid, Outcome
from rlcore.tabular.reward_process import discounted_return, reward_process_values
from rlcore.tabular.solvers import Solution, policy_iteration, value_iteration

__all__ = [
    "FiniteMDP",
    "Grid",
    "Outcome",
    "Solution",
    "advantages",
    "discounted_return",
    "evaluate_policy",
    "evaluate_policy_iteratively",
    "greedy_policy",
    "mdp_from_gymnasium",
    "policy_iteration",
    "q_from_v",
    "reward_process_values",
    "v_from_q",
    "value_iteration",
]
