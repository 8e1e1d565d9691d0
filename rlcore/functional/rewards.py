"""What a sample of rewards says about a task."""

import numpy as np

from rlcore.interfaces import Array


def follows_from_action(reward: Array, action: Array) -> bool:
    """Whether rewards [B] are constant, or nearly just a cost of the actions [B, C].

    They then say nothing of where to go, as in a task that pays only at a distant goal.
    """
    terms = np.column_stack([np.ones(len(action)), action, np.abs(action), np.square(action)])
    deviation = reward - np.float64(reward[0])
    unexplained = deviation - terms @ np.linalg.lstsq(terms, deviation)[0]
    return bool(unexplained.var() <= 0.05 * deviation.var())
