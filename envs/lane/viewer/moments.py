"""Picks a match's key moments, and works out their what-if values within a fixed amount of work."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rlcore.interfaces import Array
from rlcore.keys.tree import flattened

from .. import constants as c

if TYPE_CHECKING:
    from rlcore.what_if import Episode, WhatIf

SURPRISES = 3  # how many of the best, and of the worst
APART = 3 * c.STEPS_PER_SECOND  # neighbouring steps share their surprise, and are one story
TAIL = 0.01
# Env steps for all the futures of a page. Counting work, not time, keeps a page reproducible.
STEP_BUDGET = 1_500_000
BUDGET_WEIGHTS = 50_000  # a model with more weights than this gets fewer steps, in proportion
FEWEST_ROLLOUTS, MOST_ROLLOUTS = 8, 500


class KeyMoment(NamedTuple):
    kind: str  # "ultimate", "best" or "worst"
    step: int
    what_if: WhatIf


def key_moments(episode: Episode, surprise: Array, networks: int) -> list[KeyMoment]:
    """Each cast of the ultimate in turn, then the best and the worst surprises [T] by rank.

    `networks` is how many act in each step: 2 against a saved agent, and 1 against a script.
    """
    had_choice = episode.rollout.mask[:, 0].sum(1) > len(c.HEADS)
    steps = {
        "ultimate": episode.steps_with(c.ULTIMATE, c.SKILL),
        "best": peaks(np.where(had_choice & (surprise > 0), surprise, -np.inf)),
        "worst": peaks(np.where(had_choice & (surprise < 0), -surprise, -np.inf)),
    }
    heads = {
        step: c.SKILL if episode.legal(step, c.SKILL).sum() > 1 else c.MOVE
        for group in steps.values()
        for step in group
    }
    rollouts = _affordable_rollouts(episode, heads, STEP_BUDGET / networks)
    results = {
        step: episode.what_if(step, head, rollouts, episode.seed, TAIL)
        for step, head in heads.items()
    }
    return [KeyMoment(kind, step, results[step]) for kind in steps for step in steps[kind]]


def peaks(scores: Array) -> list[int]:
    """The steps of the highest finite scores [T], highest first, and no two of them close."""
    found: list[int] = []
    for step in np.argsort(-scores, kind="stable").tolist():
        if len(found) == SURPRISES or scores[step] == -np.inf:
            break
        if all(abs(step - other) >= APART for other in found):
            found.append(step)
    return found


def _affordable_rollouts(episode: Episode, heads: dict[int, int], budget: float) -> int:
    horizon = episode.horizon(TAIL)
    steps_each = sum(
        int(episode.legal(step, head).sum()) * min(horizon, c.TIME_LIMIT - step)
        for step, head in heads.items()
    )
    arrays = flattened(episode.agent.state_dict()).values()
    weights = sum(math.prod(getattr(array, "shape", ())) for array in arrays)
    budget /= max(weights / BUDGET_WEIGHTS, 1)
    return int(np.clip(budget // max(steps_each, 1), FEWEST_ROLLOUTS, MOST_ROLLOUTS))
