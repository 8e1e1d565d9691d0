"""Keeps the values that a network learns near unit scale, whatever the env's rewards."""

import math
from collections.abc import Callable

import numpy as np

from rlcore.interfaces import Array, Rollout, State
from rlcore.native.jit import jit

STALE_RATIO = 10.0  # networks learn well enough in units that are off by less


class RewardScaler:
    """The size of a typical discounted return. Networks learn values in units of it.

    It is the root mean square of the running return, and never less than the largest reward, so
    that a rare reward needs no clipping, which would bias the values.
    """

    def __init__(self, num_envs: int, gamma: float, enabled: bool) -> None:
        self.gamma = float(gamma)
        self.enabled = enabled
        self.scale = 1.0
        self.running_return = np.zeros(num_envs)
        self._totals = np.zeros(3)  # steps, the sum of squared returns, the largest reward

    @property
    def largest(self) -> float:
        """The size of the largest reward so far, or 0 if scaling is off."""
        return float(self._totals[2])

    def update(self, rollout: Rollout, all_gather: Callable[[Array], Array]) -> None:
        """`all_gather` adds the envs of the run's other processes."""
        if self.enabled:
            steps: tuple[Array, ...] = rollout.reward, rollout.terminated, rollout.truncated
            if len(self.running_return) > rollout.reward.shape[1]:
                steps = tuple(all_gather(x.T).T for x in steps)
            scale = _track(*steps, self.gamma, self.running_return, self._totals)
            if scale:  # which it is not until there has been a reward
                self.scale = scale

    def refit(self, trial: "RewardScaler", value_size: float) -> None:
        """Go on from the rewards of a `trial` in a new env, but keep the scale if it still serves.

        `value_size` is the root mean square of the values that the agent expected there. Where they
        are as small as the returns, the scale is large only for a loss that the agent now avoids.
        """
        too_small = STALE_RATIO * self.scale < trial.scale
        too_large = min(self.scale, value_size) > STALE_RATIO * trial.scale
        steps = max(self._totals[0], trial._totals[0])
        if self.enabled and not trial.largest:
            self._totals[:] = 0  # the first reward will set the scale
        elif not self.enabled or too_small or too_large:
            self.scale = trial.scale
            self._totals[:] = trial._totals
        else:
            self._totals[:] = steps, steps * self.scale**2, trial.largest

    def state_dict(self) -> State:
        running, totals = self.running_return.copy(), self._totals.copy()
        return {"scale": self.scale, "running_return": running, "totals": totals}

    def load_state_dict(self, state: State) -> None:
        self.scale = state["scale"]
        self._totals[:] = state["totals"]
        same_envs = len(state["running_return"]) == len(self.running_return)
        self.running_return[:] = state["running_return"] if same_envs else 0


@jit
def _track(
    reward: Array, terminated: Array, truncated: Array, gamma: float, running: Array, totals: Array
) -> float:
    if reward.shape[1] > len(running):
        raise ValueError("The rollout has more envs than the agent was built for.")
    for t in range(reward.shape[0]):
        for n in range(reward.shape[1]):
            running[n] = gamma * running[n] + reward[t, n]
            totals[1] += running[n] ** 2
            totals[2] = max(totals[2], abs(reward[t, n]))
            if terminated[t, n] or truncated[t, n]:
                running[n] = 0.0
    totals[0] += reward.size
    return max(math.sqrt(totals[1] / totals[0]), totals[2])
