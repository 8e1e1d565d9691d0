"""The replay buffer of DQN and SAC: a ring of the newest steps, read back as n-step transitions."""

from typing import Any, NamedTuple

import numpy as np
import psutil

from rlcore.collect.frames import FrameStore
from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout, Array, ObservationLayout, Rollout, State
from rlcore.learners.batches import TDBatch
from rlcore.native.jit import jit
from rlcore.native.kernel import copy

MEASURE_AFTER_STEPS = 1000
CHARTED_STEPS = 256
_NO_OBS = np.zeros((1, 0, 0), np.float32)  # for when the frame store keeps them


class Steps(NamedTuple):
    """All of a step but its observations. An env's next step is `num_envs` slots further on."""

    mask: Array  # [capacity, M]
    action: Array  # [capacity, H]
    reward: Array  # [capacity]
    terminated: Array
    truncated: Array
    next_mask: Array


class ReplayBuffer:
    def __init__(
        self, size: int, num_envs: int, observations: ObservationLayout, actions: ActionLayout
    ) -> None:
        self.num_envs = num_envs
        self.capacity = capacity = max(size // num_envs, 1) * num_envs
        self.added = 0
        self._step_bytes = 2 * actions.mask_width + 4 * actions.width + 6
        self.obs: Any
        self.next_obs: Any
        self._frames: FrameStore | None = None
        if observations.images:
            self._require_memory(FrameStore.least_bytes_per_step(observations))
            self._frames = FrameStore(capacity, num_envs, observations)
            self.obs, self.next_obs = self._frames.obs, self._frames.next_obs
        else:
            self._require_memory(2 * 4 * observations.width)
            self.obs, self.next_obs = np.zeros((2, capacity, observations.width), np.float32)
        self.steps = Steps(
            mask=np.zeros((capacity, actions.mask_width), bool),
            action=np.zeros((capacity, actions.width), np.float32),
            reward=np.zeros(capacity, np.float32),
            terminated=np.zeros(capacity, bool),
            truncated=np.zeros(capacity, bool),
            next_mask=np.zeros((capacity, actions.mask_width), bool),
        )
        # numba takes plain tuples several times faster than named ones.
        self._rings = (
            tuple(self.steps),
            (_NO_OBS[0],) * 2 if self._frames else (self.obs, self.next_obs),
        )

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, rollout: Rollout) -> None:
        r = rollout
        fields = r.mask, r.action, r.reward, r.terminated, r.truncated, r.next_mask
        if self._frames is None:
            _store(fields, (r.obs, r.next_obs), self.added, *self._rings)
        else:
            _store(fields, (_NO_OBS, _NO_OBS), self.added, *self._rings)
            self._frames.add(rollout, self.added)
        before, self.added = self.added, self.added + rollout.reward.size
        # How much frames share is known only once some have arrived.
        if self._frames is not None and before < MEASURE_AFTER_STEPS <= self.added:
            self._require_memory(self._frames.bytes_per_step(len(self)))

    def sample(self, rng: np.random.Generator, count: int, size: int) -> tuple[Array, list[Any]]:
        """Slots for `count` minibatches of `size`, uniformly, and each one's rows among them."""
        slots = np.empty(count * size, np.int64)
        _spread(rng.random(count * size), len(self), slots)  # several times faster than `integers`
        return slots, list(np.arange(count * size).reshape(count, size)) if count > 1 else [None]

    def newest(self, count: int = CHARTED_STEPS) -> Array:
        return np.arange(self.added - min(count, len(self)), self.added) % self.capacity

    def transitions(self, slots: Array, n_step: int, gamma: float, scale: float) -> TDBatch:
        """The batch for `slots` [B], with rewards divided by `scale`.

        A transition spans fewer than `n_step` steps where its episode or the replay ends first.
        """
        count, steps = len(slots), self.steps
        last, reward, discount = (
            np.empty_like(slots),
            np.empty(count, np.float32),
            np.empty(count, np.float32),
        )
        ring = self.added % self.capacity, self.num_envs
        _look_ahead(
            self._rings[0][2:5], ring, slots, n_step, float(gamma), scale, last, reward, discount
        )
        return TDBatch(
            obs=self.obs.take(slots, 0),
            mask=steps.mask.take(slots, 0),
            action=steps.action.take(slots, 0),
            reward=reward,
            discount=discount,
            next_obs=self.next_obs.take(last, 0),
            next_mask=steps.next_mask.take(last, 0),
        )

    def cut(self) -> None:
        """End every env's trace here, because the next steps will not follow on."""
        self.steps.truncated[self.newest(self.num_envs)] = True

    def state_dict(self) -> State:
        """Views, not copies: a replay may fill most of the memory."""
        state: State = {name: array[: len(self)] for name, array in self._arrays().items()}
        if self._frames is not None:
            state["frames"] = self._frames.state_dict(len(self))
        return state | {"added": self.added}

    def load_state_dict(self, state: State) -> None:
        self.added = state["added"]
        for name, array in self._arrays().items():
            array[: len(self)] = state[name]
        if self._frames is not None:
            self._frames.load_state_dict(state["frames"], self.added)

    def _arrays(self) -> dict[str, Array]:
        observations = {} if self._frames else {"obs": self.obs, "next_obs": self.next_obs}
        return self.steps._asdict() | observations

    def _require_memory(self, observation_bytes: float) -> None:
        needed = self.capacity * (observation_bytes + self._step_bytes)
        if needed > (memory := psutil.virtual_memory().total):
            raise RlcoreError(
                f"algo.buffer_size={self.capacity:,} needs {needed / 1e9:,.1f} GB for the replay "
                f"buffer, but this machine has {memory / 1e9:,.1f} GB of memory. Lower it."
            )


@jit
def _store(
    fields: tuple[Array, ...],
    seen: tuple[Array, Array],
    added: int,
    rings: tuple[Array, ...],
    seen_rings: tuple[Array, Array],
) -> None:
    """Fields [T, N, ...] in the order of `Steps`, and the observations before and after."""
    mask, action, reward, terminated, truncated, next_mask = fields
    ring = Steps(*rings)
    for t in range(reward.shape[0]):
        for n in range(reward.shape[1]):
            slot = (added + t * reward.shape[1] + n) % len(ring.reward)
            copy(mask[t, n], ring.mask[slot])
            copy(action[t, n], ring.action[slot])
            copy(next_mask[t, n], ring.next_mask[slot])
            ring.reward[slot] = reward[t, n]
            ring.terminated[slot], ring.truncated[slot] = terminated[t, n], truncated[t, n]
            for index in range(2 if len(seen_rings[0]) else 0):
                copy(seen[index][t, n], seen_rings[index][slot])


@jit
def _spread(uniform: Array, count: int, slots: Array) -> None:
    for row in range(len(slots)):
        slots[row] = int(uniform[row] * count)


@jit
def _look_ahead(
    steps: tuple[Array, Array, Array],
    ring: tuple[int, int],
    slots: Array,
    n_step: int,
    gamma: float,
    scale: float,
    last: Array,
    reward: Array,
    discount: Array,
) -> None:
    unwritten, num_envs = ring
    rewards, terminated, truncated = steps
    for row in range(len(slots)):
        slot, total, weight = slots[row], 0.0, 1.0
        if not 0 <= slot < len(rewards):
            raise IndexError("A slot lies outside the replay buffer.")
        for taken in range(1, n_step + 1):
            total += weight * rewards[slot]
            weight *= gamma
            if taken == n_step or terminated[slot] or truncated[slot]:
                break
            following = (slot + num_envs) % len(rewards)
            if unwritten <= following < unwritten + num_envs:
                break
            slot = following
        last[row] = slot
        reward[row] = total / scale
        discount[row] = 0.0 if terminated[slot] else weight
