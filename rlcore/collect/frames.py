"""Image observations for the replay, with each frame stored once.

A row is cut into planes, one for each channel of each image. A plane equal to one of the env's
previous observation is kept as a reference to it. That covers the step whose `next_obs` is the
following `obs`, and frame stacks of any depth, without being told of either.

Planes lie end to end in numbered blocks, which a checkpoint writes and reads without a copy.
"""

import itertools

import numpy as np

from rlcore.functional.schedules import crosses
from rlcore.interfaces import Array, ObservationLayout, Rollout, State

BLOCK_BYTES = 1 << 22
SWEEPS_PER_LAP = 32  # how often unused blocks are looked for, each time the ring goes round

Place = tuple[int, int]  # a plane's block, and its first byte there


class FrameRows:
    """Observation rows as the places of their planes, read back like an array."""

    def __init__(self, capacity: int, sizes: list[int], blocks: dict[int, Array]) -> None:
        self.places = np.zeros((capacity, len(sizes), 2), np.int32)
        self._sizes, self._blocks = sizes, blocks

    def take(self, slots: Array, axis: int) -> Array:
        places = self.places[slots].reshape(-1, 2).tolist()
        planes = [
            self._blocks[block][start : start + size]
            for (block, start), size in zip(places, itertools.cycle(self._sizes))
        ]
        return np.concatenate(planes).reshape(len(slots), -1)


class FrameStore:
    def __init__(self, capacity: int, num_envs: int, layout: ObservationLayout) -> None:
        sizes = _plane_sizes(layout)
        self._capacity, self._num_envs = capacity, num_envs
        self._cuts = list(itertools.pairwise([0, *itertools.accumulate(sizes)]))
        self._block_bytes = max(BLOCK_BYTES, *sizes)
        self._blocks: dict[int, Array] = {}  # each cut to the part that is filled
        self._open = np.empty(0, np.uint8)  # the whole of the newest block
        self._newest = -1
        # For each env, the planes of its last observation.
        self._previous: list[dict[bytes, Place]] = [{} for _ in range(num_envs)]
        self.obs = FrameRows(capacity, sizes, self._blocks)
        self.next_obs = FrameRows(capacity, sizes, self._blocks)

    @staticmethod
    def least_bytes_per_step(layout: ObservationLayout) -> int:
        return max(_plane_sizes(layout))

    def bytes_per_step(self, size: int) -> float:
        return sum(map(len, self._blocks.values())) / size + 2 * self.obs.places[0].nbytes

    def add(self, rollout: Rollout, added: int) -> None:
        for index, (t, n) in enumerate(np.ndindex(rollout.reward.shape), added):
            slot = index % self._capacity
            self.obs.places[slot] = self._share(rollout.obs[t, n], n)
            self.next_obs.places[slot] = self._share(rollout.next_obs[t, n], n)
        after = added + rollout.reward.size
        period = max(self._capacity // SWEEPS_PER_LAP, 1)
        if after > self._capacity and crosses(added, after, period):
            self._drop_unused_blocks()

    def state_dict(self, size: int) -> State:
        return {
            "blocks": dict(self._blocks),
            "obs": self.obs.places[:size],
            "next_obs": self.next_obs.places[:size],
        }

    def load_state_dict(self, state: State, added: int) -> None:
        if not added:
            return
        size = len(state["obs"])
        self.obs.places[:size], self.next_obs.places[:size] = state["obs"], state["next_obs"]
        self._blocks.clear()
        self._blocks.update(state["blocks"])
        self._newest = max(self._blocks)
        filled = self._blocks[self._newest]
        self._open = np.empty(max(self._block_bytes, len(filled)), np.uint8)
        self._open[: len(filled)] = filled
        self._blocks[self._newest] = self._open[: len(filled)]

        last = np.arange(added - self._num_envs, added) % self._capacity
        for env, row in enumerate(self.next_obs.take(last, 0)):
            places = map(tuple, self.next_obs.places[last[env]].tolist())
            self._previous[env] = dict(zip(self._planes(row), places, strict=True))

    def _planes(self, row: Array) -> list[bytes]:
        return [row[start:stop].tobytes() for start, stop in self._cuts]

    def _share(self, row: Array, env: int) -> list[Place]:
        planes, known = self._planes(row), self._previous[env]
        for plane in planes:
            if plane not in known:
                known[plane] = self._store(plane)
        self._previous[env] = {plane: known[plane] for plane in planes}
        return [known[plane] for plane in planes]

    def _store(self, plane: bytes) -> Place:
        start = len(self._blocks.get(self._newest, ()))
        if start + len(plane) > len(self._open):
            self._open = np.empty(self._block_bytes, np.uint8)
            self._newest, start = self._newest + 1, 0
        filled = self._open[: start + len(plane)]
        filled[start:] = np.frombuffer(plane, np.uint8)
        self._blocks[self._newest] = filled
        return self._newest, start

    def _drop_unused_blocks(self) -> None:
        used = np.zeros(self._newest + 1, bool)
        used[self._newest] = True
        for rows in (self.obs, self.next_obs):
            used[rows.places[..., 0]] = True
        for number in [number for number in self._blocks if not used[number]]:
            del self._blocks[number]


def _plane_sizes(layout: ObservationLayout) -> list[int]:
    sizes = [4 * layout.columns] if layout.columns else []
    for image in layout.images:
        sizes += [image.nbytes // image.shape[0]] * image.shape[0]
    return sizes
