"""Keeps an env's filler steps out of rollouts."""

from collections.abc import Callable

import numpy as np

from rlcore.interfaces import Array, Rollout

_LEAST_BACKLOG = 32


def is_filler(rollout: Rollout) -> Array:
    """Which steps [T, N] only reset their env. See `BatchEnv.has_filler_steps`."""
    return np.isnan(rollout.reward)


class Backlog:
    """Queues each env's real steps, so that every rollout has the same number from all.

    An env that met fewer fillers than the others is left with a few steps, which open its next
    rollout. It may lead by one rollout; beyond that its queue is shortened, to stay recent.
    """

    def __init__(self, num_envs: int) -> None:
        self._lengths = np.zeros(num_envs, np.int64)
        self._ring: Rollout | None = None  # [capacity, N]
        self._head = 0

    def take(self, count: int, play: Callable[[int], Rollout]) -> Rollout:
        """`count` real steps of every env. `play(n)` takes n steps, fillers included."""
        while self._lengths.min() < count:
            self._push(play(count - int(self._lengths.min())))
        rollout = self._slice(count)
        self._head += count
        self._lengths -= count
        for env in np.flatnonzero(self._lengths > max(count, _LEAST_BACKLOG)).tolist():
            self._shorten(env)
        return rollout

    def _push(self, played: Rollout) -> None:
        needed = int(self._lengths.max()) + len(played.reward)
        if self._ring is None or len(self._ring.reward) < needed:
            self._grow(played, needed + needed // 4)
        assert self._ring is not None
        real = ~is_filler(played)
        places = self._head + self._lengths + real.cumsum(axis=0) - 1
        target = places[real] % len(self._ring.reward), real.nonzero()[1]
        for queue, field in zip(self._ring.arrays(), played.arrays(), strict=True):
            if field.size:
                queue[target] = field[real]
        self._lengths += real.sum(axis=0)

    def _grow(self, like: Rollout, capacity: int) -> None:
        ring = like.mapped(lambda array: np.zeros((capacity, *array.shape[1:]), array.dtype))
        if self._ring is not None:
            queued = self._slice(len(self._ring.reward))
            for queue, kept in zip(ring.arrays(), queued.arrays(), strict=True):
                queue[: len(kept)] = kept
        self._ring, self._head = ring, 0

    def _slice(self, count: int) -> Rollout:
        assert self._ring is not None
        slots = np.arange(self._head, self._head + count)
        return self._ring.mapped(lambda queue: queue.take(slots, axis=0, mode="wrap"))

    def _shorten(self, env: int) -> None:
        """Drop the whole episodes in the queue. If it holds none, cut it after its first step."""
        assert self._ring is not None
        ring = self._ring
        slots = (self._head + np.arange(self._lengths[env])) % len(ring.reward)
        ends = np.flatnonzero(ring.terminated[slots, env] | ring.truncated[slots, env])
        if len(ends) > 1:
            kept = np.concatenate([slots[: ends[0] + 1], slots[ends[-1] + 1 :]])
        else:
            kept = slots[:1]
            ring.truncated[kept, env] = ~ring.terminated[kept, env]
        for queue in ring.arrays():
            queue[slots[: len(kept)], env] = queue[kept, env]
        self._lengths[env] = len(kept)
