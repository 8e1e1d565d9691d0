"""Findings from what the env gives: its rewards and its observations."""

import math

from rlcore.evaluation.table import number
from rlcore.findings.evidence import Evidence, Finding, listed
from rlcore.findings.scores import has_not_learned

FEWEST_STEPS = 500  # before "never" means anything
# Until the run ends, a reward or a change may yet come. So these must have passed too.
PATIENT_STEPS, PATIENT_SHARE = 1_000_000, 0.3
# How many horizons the wait for a reward must last: in any run, and in one that did not learn.
LONG_WAIT, SUSPECT_WAIT = 15, 4


def no_reward(run: Evidence) -> Finding | None:
    rewards = run.rewards
    if not _has_waited(run) or rewards.least != rewards.most:
        return None
    cure = (
        "Check that the env returns its reward. If it does, reward the way to the goal, start "
        "some episodes near it, or try more total_steps"
    )
    if rewards.most == 0:
        evidence = f"all {rewards.steps:,} steps paid 0, so there is nothing to learn from"
        return Finding("The env gave no reward", evidence, cure)
    if rewards.terminations or not has_not_learned(run):  # an ending tells actions apart too
        return None
    return Finding(
        "The reward never changed",
        f"all {rewards.steps:,} steps paid {number(rewards.most)} and no episode terminated, "
        "so there is nothing to learn from",
        cure,
    )


def constant_observation(run: Evidence) -> Finding | None:
    if run.rewards.steps < FEWEST_STEPS or not run.constant_parts:
        return None
    if run.is_observation_constant:
        return Finding(
            "The observation never changed",
            f"it was the same in all {run.rewards.steps:,} steps, so the agent acts blindly",
            "Unless the task has no state, check that the env's step returns the new one",
        )
    if not _has_waited(run):
        return None
    return Finding(
        "A part of the observation never changed",
        f"{listed(run.constant_parts)} stayed the same in all {run.rewards.steps:,} steps",
        "Check that the env updates it, or else leave it out",
    )


def short_horizon(run: Evidence) -> Finding | None:
    """The wait is the number of steps that lead up to a large change of the reward."""
    if run.final is None:
        return None
    has_failed = has_not_learned(run)
    wait = run.median("wait/news", 0.5)
    # A long wait for the end of an episode may be the very thing that the agent has learned.
    if math.isnan(wait) and has_failed:
        wait = min(run.median("wait/termination"), run.median("episode/length", 0.5))
    if not wait >= run.horizon * (SUSPECT_WAIT if has_failed else LONG_WAIT):
        return None
    enough = 1 - float(f"{1 / wait:.1g}")
    return Finding(
        "The discount's horizon is too short",
        f"gamma={run.gamma:g} looks about {number(round(run.horizon, 1))} steps ahead, "
        f"but the agent waits about {wait:,.0f} for a reward that matters",
        f"Try gamma={enough:g}",
    )


def _has_waited(run: Evidence) -> bool:
    steps = run.rewards.steps
    is_late = run.final is not None or run.progress >= PATIENT_SHARE or steps >= PATIENT_STEPS
    return steps >= FEWEST_STEPS and is_late
