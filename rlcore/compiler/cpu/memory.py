"""Gives each stored node its arena and its offset. Within a block, dead values make room."""

import math
from collections import defaultdict

from rlcore.compiler.cpu.layout import CACHE_LINE, floats_held
from rlcore.compiler.cpu.tasks import Stage, Task
from rlcore.compiler.graph.graph import Arena, Place
from rlcore.compiler.graph.nodes import RENAMING, Node


def allocate(
    stages: list[Stage], places: dict[Node, Place], owners: dict[Task, Node], block: int
) -> dict[Arena, int]:
    """Fills in `places` and those of the tasks, and returns the size of each arena in floats.

    A task's owner is the node that it stores, or of which it stores a part.
    """
    allocator = _Allocator(stages, places, block)
    for stage in stages:
        for task in stage.once + stage.each_block:
            if task in owners:
                allocator.place(owners[task], task, stage)
            allocator.release_reads(task)
    for node, place in places.items():
        if node.kind in RENAMING:
            stored = places[node.args[0]]
            places[node] = place._replace(region=stored.region, offset=stored.offset)
        elif node.is_total:  # it is read after the merge, which leaves it there
            places[node] = place._replace(region="merged")
    return allocator.sizes


class _Allocator:
    def __init__(self, stages: list[Stage], places: dict[Node, Place], block: int) -> None:
        self.sizes: dict[Arena, int] = {"shared": 0, "private": 0, "kept": 0, "totals": 0}
        self._places = places
        self._block = block
        self._free: dict[int, list[int]] = defaultdict(list)  # private offsets, by their size
        self._last_stage: dict[Node, Stage] = {}  # that reads each node
        self._last_task: dict[Node, Task] = {}
        for stage in stages:
            for task in stage.each_block:
                for node in map(_storage, task.reads):
                    self._last_stage[node], self._last_task[node] = stage, task

    def place(self, node: Node, task: Task, stage: Stage) -> None:
        place = self._places[node]
        if place.region is None:
            arena = self._arena_for(node, stage)
            place = place._replace(region=arena, offset=self._offset_for(node, arena))
            self._places[node] = place
        if task.kind != "gather":
            offset = place.offset + task.place.offset
            task.place = task.place._replace(region=place.region, offset=offset)

    def release_reads(self, task: Task) -> None:
        for node in dict.fromkeys(map(_storage, task.reads)):
            is_dead = node.varies and self._last_task[node] is task
            if is_dead and self._places[node].region == "private":
                self._free[floats_held(node, self._block)].append(self._places[node].offset)

    def _arena_for(self, node: Node, stage: Stage) -> Arena:
        if node.varies:
            return "private" if self._last_stage[node] is stage else "kept"
        return "totals" if node.is_total else "shared"

    def _offset_for(self, node: Node, arena: Arena) -> int:
        size = floats_held(node, self._block)
        if node.varies and arena == "private" and self._free[size]:
            return self._free[size].pop()
        offset = self.sizes[arena]
        # A spare line keeps arrays whose size is a power of two out of each other's cache sets.
        self.sizes[arena] += (math.ceil(size / CACHE_LINE) + 1) * CACHE_LINE
        return offset


def _storage(node: Node) -> Node:
    return node.args[0] if node.kind in RENAMING else node
