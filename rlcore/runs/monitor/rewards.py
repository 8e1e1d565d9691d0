"""Tallies the rewards of the training steps."""

import math

import numpy as np

from rlcore.findings.evidence import Rewards
from rlcore.interfaces import Array, Rollout, State
from rlcore.native.jit import Repeated, jit

# A change of the reward is news to the agent if it is at least this share of the largest change.
NEWS = 0.1
_STEPS, _LEAST, _MOST, _TERMINATIONS, _LARGEST_RETURN, _LARGEST_CHANGE, _NEWS = range(7)


class RewardTally:
    def __init__(self, num_envs: int, gamma: float) -> None:
        self._gamma = float(gamma)
        self._totals = np.zeros(7)
        self._totals[[_LEAST, _MOST]] = math.inf, -math.inf
        self._running = np.zeros((2, num_envs))  # the last reward, and the discounted sum of sizes
        self._taken = np.zeros(3)  # the counts at the last `take_rates`
        self._tally = Repeated(_tally)

    def update(self, rollout: Rollout) -> bool:
        """Returns whether all its rewards are finite."""
        steps = rollout.reward, rollout.terminated
        return self._tally.call(rollout, *steps, self._gamma, self._running, self._totals)

    def so_far(self) -> Rewards:
        steps, least, most, terminations, largest_return, *_ = self._totals.tolist()
        return Rewards(int(steps), least, most, int(terminations), largest_return)

    def take_rates(self) -> dict[str, float]:
        """How often a step brought news of the reward, or a termination, since the last call."""
        counts = self._totals[[_STEPS, _NEWS, _TERMINATIONS]]
        steps, news, terminations = (counts - self._taken).tolist()
        self._taken[:] = counts
        return {"rate/news": news / steps, "rate/termination": terminations / steps}

    def state_dict(self) -> State:
        arrays = {"totals": self._totals, "running": self._running, "taken": self._taken}
        return {name: array.copy() for name, array in arrays.items()}

    def load_state_dict(self, state: State) -> None:
        self._totals[:], self._taken[:] = state["totals"], state["taken"]
        self._running[:] = state["running"]


@jit
def _tally(reward: Array, terminated: Array, gamma: float, running: Array, totals: Array) -> bool:
    """The return runs on past a time limit, as the values that are bootstrapped there do."""
    if reward.shape[1] > running.shape[1]:
        raise ValueError("The rollout has more envs than the run.")
    least, most = totals[_LEAST], totals[_MOST]
    largest_return, largest_change = totals[_LARGEST_RETURN], totals[_LARGEST_CHANGE]
    terminations = news = 0
    is_finite = True
    for t in range(reward.shape[0]):
        for n in range(reward.shape[1]):
            paid = np.float64(reward[t, n])
            is_finite &= math.isfinite(paid)
            is_first = totals[_STEPS] == 0 and t == 0
            change = 0.0 if is_first else abs(paid - running[0, n])
            size = gamma * running[1, n] + abs(paid)
            least, most = min(least, paid), max(most, paid)
            largest_return, largest_change = max(largest_return, size), max(largest_change, change)
            news += change > NEWS * largest_change
            terminations += terminated[t, n]
            running[0, n], running[1, n] = paid, 0.0 if terminated[t, n] else size
    totals[_LEAST], totals[_MOST] = least, most
    totals[_LARGEST_RETURN], totals[_LARGEST_CHANGE] = largest_return, largest_change
    totals[_STEPS] += reward.size
    totals[_TERMINATIONS] += terminations
    totals[_NEWS] += news
    return is_finite
