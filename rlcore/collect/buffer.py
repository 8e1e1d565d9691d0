"""The replay buffer of DQN and SAC: a ring of the newest steps, read back as n-step transitions."""

import math
from typing import Any, NamedTuple

import numpy as np
import psutil

from rlcore.collect.frames import FrameRows, FrameStore
from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout, Array, Extras, ObservationLayout, Rollout, State
from rlcore.learners.batches import Rows, TDBatch, consecutive_minibatches
from rlcore.native.jit import Repeated, jit, jit_inlined
from rlcore.native.kernel import copy

MEASURE_AFTER_STEPS = 1000
CHARTED_STEPS = 256
_NARROW = 4  # numbers in a row
_EXTRA = "extras/"  # begins the key of each extra in a `state_dict`
# NumPy takes these faster than it does the classes.
_FLOAT, _FLAG, _SLOT = np.dtype(np.float32), np.dtype(bool), np.dtype(np.int64)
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
    """Step number `i`, counted over all envs, lies in slot `i % capacity` until it is replaced."""

    def __init__(
        self, size: int, num_envs: int, observations: ObservationLayout, actions: ActionLayout
    ) -> None:
        self.num_envs = num_envs
        capacity = max(size // num_envs, 1) * num_envs
        self.capacity = capacity
        self.added = 0  # steps so far
        self.extras = Extras()  # each [capacity, ...], made when the first rollout shows them
        self._step_bytes = 2 * actions.mask_width + 4 * actions.width + 6
        self.obs: Array | FrameRows
        self.next_obs: Array | FrameRows
        self._frames: FrameStore | None = None
        if observations.images:
            self._observation_bytes: float = FrameStore.least_bytes_per_step(observations)
            self._require_memory()
            self._frames = FrameStore(capacity, num_envs, observations)
            self.obs, self.next_obs = self._frames.obs, self._frames.next_obs
        else:
            self._observation_bytes = 2 * 4 * observations.width
            self._require_memory()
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
        self._step_rings = tuple(self.steps)
        self._obs_rings: tuple[Any, Any] = (
            (_NO_OBS[0], _NO_OBS[0]) if self._frames else (self.obs, self.next_obs)
        )
        self._store, self._gather = Repeated(_store), Repeated(_gather)

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, rollout: Rollout) -> None:
        fields = (
            rollout.mask,
            rollout.action,
            rollout.reward,
            rollout.terminated,
            rollout.truncated,
            rollout.next_mask,
        )
        observations = (_NO_OBS, _NO_OBS) if self._frames else (rollout.obs, rollout.next_obs)
        if rollout.extras or self.extras:
            self._add_extras(rollout)
        rings = self._step_rings, self._obs_rings
        self._store.call(rollout, fields, observations, self.added, *rings)
        if self._frames is not None:
            self._frames.add(rollout, self.added)
        before = self.added
        self.added += rollout.reward.size
        # How much frames share is known only once some have arrived.
        if self._frames is not None and before < MEASURE_AFTER_STEPS <= self.added:
            self._observation_bytes = self._frames.bytes_per_step(len(self))
            self._require_memory()

    def uniform(self, rng: np.random.Generator, count: int) -> Array:
        """Filled slots [count], each as likely as any other."""
        slots = np.empty(count, _SLOT)
        _scale(rng.random(count), len(self), slots)  # far faster than `integers`
        return slots

    def sample(self, rng: np.random.Generator, count: int, size: int) -> tuple[Array, list[Rows]]:
        """Uniform slots for `count` minibatches of `size`, and each one's rows among them."""
        return self.uniform(rng, count * size), consecutive_minibatches(count, size)

    def newest(self, count: int = CHARTED_STEPS) -> Array:
        """The slots of the last `count` steps, or of all if it has fewer, oldest first."""
        return np.arange(self.added - min(count, len(self)), self.added) % self.capacity

    def transitions(self, slots: Array, n_step: int, gamma: float, scale: float) -> TDBatch:
        """The batch for `slots` [B], with rewards divided by `scale`.

        A transition spans fewer than `n_step` steps where its episode or the replay ends first.
        Its extras are those of its first step.
        """
        count, steps = len(slots), self.steps
        obs_shape, mask_shape = (count, self._obs_rings[0].shape[1]), (count, steps.mask.shape[1])
        batch = TDBatch(
            obs=np.empty(obs_shape, _FLOAT),
            mask=np.empty(mask_shape, _FLAG),
            action=np.empty((count, steps.action.shape[1]), _FLOAT),
            reward=np.empty(count, _FLOAT),
            discount=np.empty(count, _FLOAT),
            next_obs=np.empty(obs_shape, _FLOAT),
            next_mask=np.empty(mask_shape, _FLAG),
        )
        last = np.asarray(slots).astype(_SLOT, casting="same_kind")  # moved on to each one's last
        position = self.added % self.capacity, self.num_envs
        rule = int(n_step), float(gamma), float(scale)
        rings, fields = (self._step_rings, self._obs_rings), tuple(vars(batch).values())
        self._gather.call(last.ndim, *rings, position, rule, last, fields)  # no other type varies
        if self._frames is not None:
            batch.obs, batch.next_obs = self.obs.take(slots, 0), self.next_obs.take(last, 0)
        for name, values in self.extras.items():
            batch.set_extra(name, values.take(slots, 0))
        return batch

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
        self.extras.clear()
        for key, values in state.items():
            if key.startswith(_EXTRA):
                self._make_extra(key.removeprefix(_EXTRA), values.shape[1:], values.dtype)
        for name, array in self._arrays().items():
            array[: len(self)] = state[name]
        if self._frames is not None:
            self._frames.load_state_dict(state["frames"], self.added)

    def _add_extras(self, rollout: Rollout) -> None:
        if not self.added:
            for name, values in rollout.extras.items():
                self._make_extra(name, values.shape[2:], values.dtype)
        if rollout.extras.keys() != self.extras.keys():
            raise RlcoreError(
                f"The replay buffer holds the extras {list(self.extras)}, but this rollout has "
                f"{list(rollout.extras)}. Every rollout must have the same ones."
            )
        count = rollout.reward.size
        kept = min(count, self.capacity)
        slots = np.arange(self.added + count - kept, self.added + count) % self.capacity
        for name, values in rollout.extras.items():
            self.extras[name][slots] = values.reshape(count, *values.shape[2:])[-kept:]

    def _make_extra(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self._step_bytes += math.prod(shape) * dtype.itemsize
        self._require_memory()
        self.extras[name] = np.zeros((self.capacity, *shape), dtype)

    def _arrays(self) -> State:
        """All that have a row for each slot, by their keys in a `state_dict`."""
        arrays: State = self.steps._asdict()
        if self._frames is None:
            arrays |= {"obs": self.obs, "next_obs": self.next_obs}
        return arrays | {_EXTRA + name: values for name, values in self.extras.items()}

    def _require_memory(self) -> None:
        needed = self.capacity * (self._observation_bytes + self._step_bytes)
        memory = psutil.virtual_memory().total
        if needed > memory:
            raise RlcoreError(
                f"algo.buffer_size={self.capacity:,} needs {needed / 1e9:,.1f} GB for the replay "
                f"buffer, but this machine has {memory / 1e9:,.1f} GB of memory. Lower it."
            )


@jit
def _store(
    fields: tuple[Array, ...],
    observations: tuple[Array, Array],
    added: int,
    rings: tuple[Array, ...],
    obs_rings: tuple[Array, Array],
) -> None:
    """Fields [T, N, ...] in the order of `Steps`, and the observations before and after."""
    mask, action, reward, terminated, truncated, next_mask = fields
    obs, next_obs = observations
    ring = Steps(*rings)
    obs_ring, next_obs_ring = obs_rings
    for t in range(reward.shape[0]):
        for n in range(reward.shape[1]):
            slot = (added + t * reward.shape[1] + n) % len(ring.reward)
            copy(mask[t, n], ring.mask[slot])
            copy(action[t, n], ring.action[slot])
            copy(next_mask[t, n], ring.next_mask[slot])
            ring.reward[slot] = reward[t, n]
            ring.terminated[slot], ring.truncated[slot] = terminated[t, n], truncated[t, n]
            if len(obs_ring):
                copy(obs[t, n], obs_ring[slot])
                copy(next_obs[t, n], next_obs_ring[slot])


@jit
def _scale(shares: Array, filled: int, slots: Array) -> None:
    for index in range(len(slots)):
        slots[index] = shares[index] * filled


@jit
def _gather(
    rings: tuple[Array, ...],
    obs_rings: tuple[Array, Array],
    position: tuple[int, int],
    rule: tuple[int, float, float],
    slots: Array,
    fields: tuple[Array, ...],
) -> None:
    """Fill the `fields` of a `TDBatch`, and move each of `slots` on to its transition's last."""
    ring = Steps(*rings)
    obs, mask, action, reward, discount, next_obs, next_mask = fields
    for slot in slots:
        if not 0 <= slot < len(ring.reward):
            raise IndexError("A slot lies outside the replay buffer.")
    _take(obs_rings[0], slots, obs)
    _take(ring.mask, slots, mask)
    _take(ring.action, slots, action)
    _look_ahead(ring, position, rule, slots, reward, discount)
    _take(obs_rings[1], slots, next_obs)
    _take(ring.next_mask, slots, next_mask)


@jit_inlined
def _take(ring: Array, slots: Array, rows: Array) -> None:
    if rows.shape[1] <= _NARROW:  # setting up a row's copy would take longer than it does
        for column in range(rows.shape[1]):
            for row in range(len(slots)):
                rows[row, column] = ring[np.uintp(slots[row]), column]
        return
    for row in range(len(slots)):
        copy(ring[slots[row]], rows[row])


@jit_inlined
def _look_ahead(
    ring: Steps,
    position: tuple[int, int],
    rule: tuple[int, float, float],
    slots: Array,
    reward: Array,
    discount: Array,
) -> None:
    unwritten, num_envs = position
    n_step, gamma, scale = rule
    for row in range(len(slots)):
        slot, total, weight = slots[row], 0.0, 1.0
        for taken in range(1, n_step + 1):
            total += weight * ring.reward[slot]
            weight *= gamma
            if taken == n_step or ring.terminated[slot] or ring.truncated[slot]:
                break
            following = (slot + num_envs) % len(ring.reward)
            if unwritten <= following < unwritten + num_envs:
                break
            slot = following
        slots[row] = slot
        reward[row] = total / scale
        discount[row] = 0.0 if ring.terminated[slot] else weight
