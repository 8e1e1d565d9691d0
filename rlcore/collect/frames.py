"""Image observations for the replay, with each frame stored once.

A row is cut into planes, one for each channel of each image. A plane equal to one of the env's
previous observation is kept as a reference to it. That covers the step whose `next_obs` is the
following `obs`, and frame stacks of any depth, without being told of either.
"""

import itertools
import sys

import numpy as np

from rlcore.interfaces import Array, ObservationLayout, Rollout, State


class Rows:
    """Observation rows as tuples of shared `bytes`, read back like an array."""

    def __init__(self, capacity: int) -> None:
        self.planes: list[tuple[bytes, ...]] = [()] * capacity

    def take(self, slots: Array, axis: int) -> Array:
        joined = bytearray().join(plane for slot in slots for plane in self.planes[slot])
        return np.frombuffer(joined, np.uint8).reshape(len(slots), -1)


class FrameStore:
    def __init__(self, capacity: int, num_envs: int, layout: ObservationLayout) -> None:
        self.obs, self.next_obs = Rows(capacity), Rows(capacity)
        self._num_envs = num_envs
        self._cuts = list(itertools.pairwise([0, *itertools.accumulate(_plane_sizes(layout))]))

    @staticmethod
    def least_bytes_per_step(layout: ObservationLayout) -> int:
        return max(_plane_sizes(layout))

    def bytes_per_step(self, size: int) -> float:
        planes = sum(map(sys.getsizeof, self._distinct(size).values()))
        return planes / size + 2 * sys.getsizeof(self.obs.planes[0])

    def add(self, rollout: Rollout, added: int) -> None:
        capacity = len(self.obs.planes)
        for index, (t, n) in enumerate(np.ndindex(rollout.reward.shape), added):
            previous = self.next_obs.planes[(index - self._num_envs) % capacity]
            obs = self.obs.planes[index % capacity] = self._share(rollout.obs[t, n], previous)
            self.next_obs.planes[index % capacity] = self._share(rollout.next_obs[t, n], obs)

    def state_dict(self, size: int) -> State:
        distinct = self._distinct(size)
        numbers = {identity: number for number, identity in enumerate(distinct)}
        rows = self.obs.planes[:size] + self.next_obs.planes[:size]
        return {
            "bytes": np.frombuffer(bytearray().join(distinct.values()), np.uint8),
            "ends": np.cumsum([len(plane) for plane in distinct.values()], dtype=np.int64),
            "rows": np.array([[numbers[id(plane)] for plane in row] for row in rows], np.int64),
        }

    def load_state_dict(self, state: State) -> None:
        planes = [piece.tobytes() for piece in np.split(state["bytes"], state["ends"][:-1])]
        rows = [tuple(planes[number] for number in row) for row in state["rows"].tolist()]
        size = len(rows) // 2
        self.obs.planes[:size], self.next_obs.planes[:size] = rows[:size], rows[size:]

    def _share(self, row: Array, previous: tuple[bytes, ...]) -> tuple[bytes, ...]:
        known = {plane: plane for plane in previous}
        planes = (row[start:stop].tobytes() for start, stop in self._cuts)
        return tuple(known.setdefault(plane, plane) for plane in planes)

    def _distinct(self, size: int) -> dict[int, bytes]:
        rows = self.obs.planes[:size] + self.next_obs.planes[:size]
        return {id(plane): plane for row in rows for plane in row}


def _plane_sizes(layout: ObservationLayout) -> list[int]:
    sizes = [4 * layout.columns] if layout.columns else []
    for image in layout.images:
        sizes += [image.nbytes // image.shape[0]] * image.shape[0]
    return sizes
