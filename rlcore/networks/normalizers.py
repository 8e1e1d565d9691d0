"""Running statistics that keep a network's inputs and targets near unit scale."""

import math

import numpy as np

from rlcore.interfaces import Array, ObservationLayout, Rollout, State
from rlcore.native.features import Encoding, encode_all
from rlcore.native.jit import jit

STANDARD_DEVIATIONS = 10.0


class ObservationNormalizer:
    """Prepares rows for a network: numbers standardised, categories one-hot, images as they are."""

    def __init__(self, layout: ObservationLayout, enabled: bool) -> None:
        self.layout = layout
        self.enabled = enabled and layout.numbers > 0
        self.count = 0
        self.mean = np.zeros(layout.numbers)
        self.squares = np.zeros(layout.numbers)  # the sum of squared deviations
        self.encoding = Encoding(
            mean=np.zeros(layout.numbers, np.float32),
            inverse_std=np.ones(layout.numbers, np.float32),
            limit=np.float32(STANDARD_DEVIATIONS if enabled else np.inf),  # type: ignore[arg-type]
            categories=np.array(layout.categories, np.int64),
        )
        self._features = layout.features

    def __call__(self, obs: Array) -> Array:
        """Rows [B, W] as features [B, F]; with images, as the features' bytes and the images'."""
        if not (self.enabled or self.layout.categories or self.layout.precise):
            return obs
        features = np.empty((len(obs), self._features), np.float32)
        encode_all(self.encoding, self._columns(obs), features)
        if self.layout.images:
            return np.concatenate([features.view(np.uint8), obs[:, 4 * self.layout.columns :]], 1)
        return features

    def update(self, obs: Array) -> None:
        """Take in rows [..., W]."""
        if self.enabled:
            columns = self._columns(obs.reshape(-1, obs.shape[-1]))
            _absorb(columns, self.count, self.mean, self.squares, self.encoding)
            self.count += len(columns)

    def state_dict(self) -> State:
        return {"count": self.count} | {key: array.copy() for key, array in self._arrays().items()}

    def load_state_dict(self, state: State) -> None:
        self.count = state["count"]
        for key, array in self._arrays().items():
            array[...] = state[key]

    def _arrays(self) -> dict[str, Array]:
        shift, scale = self.encoding.mean, self.encoding.inverse_std
        return {"mean": self.mean, "squares": self.squares, "shift": shift, "scale": scale}

    def _columns(self, obs: Array) -> Array:
        if self.layout.images:
            return obs[:, : 4 * self.layout.columns].copy().view(np.float32)
        return obs


@jit
def _absorb(columns: Array, count: int, mean: Array, squares: Array, encoding: Encoding) -> None:
    """Welford's update, which stays exact for numbers far from zero."""
    for row in range(len(columns)):
        share = 1.0 / (count + row + 1)
        for index in range(len(mean)):
            deviation = columns[row, index] - mean[index]
            mean[index] += deviation * share
            squares[index] += deviation * deviation * (1.0 - share)
    for index in range(len(mean)):
        std = math.sqrt(squares[index] / (count + len(columns)))
        encoding.mean[index] = mean[index]
        # No epsilon is added: it would flatten the observations of an env that is tiny in scale.
        encoding.inverse_std[index] = 1.0 / std if std > 1e-30 else 1.0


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

    def update(self, rollout: Rollout) -> None:
        if self.enabled:
            steps = rollout.reward, rollout.terminated, rollout.truncated
            self.scale = _track(*steps, self.gamma, self.running_return, self._totals) or 1.0

    def state_dict(self) -> State:
        running, totals = self.running_return.copy(), self._totals.copy()
        return {"scale": self.scale, "running_return": running, "totals": totals}

    def load_state_dict(self, state: State) -> None:
        self.scale = state["scale"]
        self.running_return, self._totals = state["running_return"].copy(), state["totals"].copy()


@jit
def _track(
    reward: Array, terminated: Array, truncated: Array, gamma: float, running: Array, totals: Array
) -> float:
    for t in range(reward.shape[0]):
        for n in range(reward.shape[1]):
            running[n] = gamma * running[n] + reward[t, n]
            totals[1] += running[n] ** 2
            totals[2] = max(totals[2], abs(reward[t, n]))
            if terminated[t, n] or truncated[t, n]:
                running[n] = 0.0
    totals[0] += reward.size
    return max(math.sqrt(totals[1] / totals[0]), totals[2])
