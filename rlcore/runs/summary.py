"""The contents of summary.json. docs/runs.md explains each field."""

from typing import Any

from rlcore.runs.parts import Parts
from rlcore.runs.scoring import Scores

Summary = dict[str, Any]


def summary_of(parts: Parts, status: str, train_seconds: float) -> Summary:
    """The fields that a run has at any moment."""
    config = parts.config
    return {
        "status": status,
        "algo": config["algo"]["name"],
        "env": config["env"]["name"],
        "gamma": config["gamma"],
        "seed": config["seed"],
        "steps": parts.origin.steps,
        "train_seconds": train_seconds,
        "device": parts.setup.device,
        "processes": parts.ranks.count,
        "learner": parts.algorithm.describe_backend(),
        "precision": parts.precision,
        "eval": None,
    }


def final_results(parts: Parts, scores: dict[str, Scores], trial: dict[str, float]) -> Summary:
    """The fields that only a finished run has. `scores` are by the env's evaluation variant."""
    results: Summary = {"eval": next(iter(scores.values()))}
    if len(scores) > 1:
        results["eval_against"] = scores
    if trial:
        results["greedy_trial"] = trial
    if parts.setup.mdp is not None:
        from rlcore.tabular.truth import exact_summary  # SciPy's solvers are slow to import

        results["exact"] = exact_summary(parts.setup.mdp, parts.agent, parts.config["gamma"])
    return results
