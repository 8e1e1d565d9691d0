"""Tallies the rewards of the training steps."""

import math

import numpy as np

from rlcore.findings.evidence import Rewards
from rlcore.interfaces import Array, Rollout, State
from rlcore.native.jit import Repeated, jit

# A change of the reward is news to the agent if it is at least this share of the largest change.
NEWS = 0.1
# The totals. The first four are counts, of which `take_waits` looks at the growth.
_STEPS, _TERMINATIONS, _NEWS, _WAITED, _LEAST, _MOST, _LARGEST_RETURN, _LARGEST_CHANGE = range(8)


class RewardTally:
    def __init__(self, num_envs: int, gamma: float) -> None:
        self._gamma = float(gamma)
        self._totals = np.zeros(8)
        self._totals[[_LEAST, _MOST]] = math.inf, -math.inf
        # Each env's last reward, the discounted sum of their sizes, and its steps without news.
        self._running = np.zeros((3, num_envs))
        self._taken = np.zeros(4)  # the counts at the last `take_waits`
        self._tally = Repeated(_tally)

    def update(self, rollout: Rollout) -> bool:
        """Returns whether all its rewards are finite."""
        steps = rollout.reward, rollout.terminated, rollout.truncated
        return self._tally.call(rollout, *steps, self._gamma, self._running, self._totals)

    def so_far(self) -> Rewards:
        steps, terminations, _, _, least, most, largest_return, _ = self._totals.tolist()
        return Rewards(int(steps), least, most, int(terminations), largest_return)

    def take_waits(self) -> dict[str, float]:
        """The mean steps until news, and until a termination, of any since the last call."""
        steps, terminations, news, waited = (self._totals[:4] - self._taken).tolist()
        self._taken[:] = self._totals[:4]
        waits = {"wait/news": (waited, news), "wait/termination": (steps, terminations)}
        return {tag: total / count for tag, (total, count) in waits.items() if count}

    def state_dict(self) -> State:
        arrays = {"totals": self._totals, "running": self._running, "taken": self._taken}
        return {name: array.copy() for name, array in arrays.items()}

    def load_state_dict(self, state: State) -> None:
        self._totals[:], self._taken[:] = state["totals"], state["taken"]
        self._running[:] = state["running"]


@jit
def _tally(
    reward: Array, terminated: Array, truncated: Array, gamma: float, running: Array, totals: Array
) -> bool:
    """The return runs on past a time limit, as the values that are bootstrapped there do."""
    if reward.shape[1] > running.shape[1]:
        raise ValueError("The rollout has more envs than the run.")
    least, most = totals[_LEAST], totals[_MOST]
    largest_return, largest_change = totals[_LARGEST_RETURN], totals[_LARGEST_CHANGE]
    terminations = news = waited = 0.0
    is_finite = True
    for t in range(reward.shape[0]):
        for n in range(reward.shape[1]):
            paid = np.float64(reward[t, n])
            is_finite &= math.isfinite(paid)
            least, most = min(least, paid), max(most, paid)
            size = gamma * running[1, n] + abs(paid)
            largest_return = max(largest_return, size)
            terminations += terminated[t, n]

            # After news the reward falls back, and an episode's first follows none of its own.
            wait = running[2, n]
            change = abs(paid - running[0, n]) if wait else 0.0
            largest_change = max(largest_change, change)
            is_news = change > NEWS * largest_change
            news += is_news
            waited += is_news * (wait + 1)

            running[0, n], running[1, n] = paid, 0.0 if terminated[t, n] else size
            running[2, n] = 0.0 if is_news or terminated[t, n] or truncated[t, n] else wait + 1
    totals[_LEAST], totals[_MOST] = least, most
    totals[_LARGEST_RETURN], totals[_LARGEST_CHANGE] = largest_return, largest_change
    totals[_STEPS] += reward.size
    totals[_TERMINATIONS] += terminations
    totals[_NEWS] += news
    totals[_WAITED] += waited
    return is_finite
