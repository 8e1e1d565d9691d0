"""Decides which nodes are stored, in what order, and where in memory.

A node that is not stored is computed inside the one kernel that uses it. Rows are worked through
in blocks that stay in cache, with the row as the innermost axis of every array. A reduction over
the batch ends a stage, because its result is known only after the last block.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rlcore.compiler.graph.graph import Node, Shape, apply, reachable

CACHE_LINE = 16  # floats


class Place(NamedTuple):
    """Where a tensor lies. Offsets and strides count elements."""

    # A slot of the caller's, or an arena: "shared" by all threads, "private" to each, or "kept"
    # for each block from one stage to the next. Totals over the batch are private until merged.
    region: int | str
    offset: int
    strides: Shape
    row_stride: int = 0
    dtype: str = "float32"


class Graph(NamedTuple):
    sources: dict[Node, Place]
    writes: list[tuple[Node, Place]]  # results, and new values for the tensors that change
    assumed: Node  # nothing is written unless this is true
    # What PyTorch's own operations read and write, for each row and once, in elements.
    traffic: tuple[int, int] = (0, 0)


@dataclass(eq=False)
class Task:
    """Store `node` at `place`, from the stored nodes that it `reads`."""

    node: Node
    place: Place
    reads: list[Node] = field(default_factory=list)
    fused: Node | None = None  # a reduction that is finished off in registers
    kind: str = "compute"  # or "gather", "scatter", or the kind of a node with a kernel of its own
    earlier: list[Node] = field(default_factory=list)  # those of `reads` that its loop stores first


@dataclass
class Stage:
    once: list[Task] = field(default_factory=list)
    each_block: list[Task] = field(default_factory=list)


def contiguous(shape: Shape, unit: int = 1) -> Shape:
    return tuple(unit * math.prod(shape[i + 1 :]) for i in range(len(shape)))


class Schedule:
    def __init__(self, graph: Graph, block: int) -> None:
        self.block = block
        self.places = {node: place for node, place in graph.sources.items() if not node.varies}
        self.sizes: dict[str, int] = defaultdict(int)  # of the arenas
        self.assumed = apply("copy", graph.assumed)
        writes = {apply("copy", node): place for node, place in graph.writes}
        for node, place in writes.items():
            node.varies = bool(place.row_stride)
        nodes = reachable([self.assumed, *writes])
        self.slots_read = {graph.sources[node].region for node in nodes if node in graph.sources}
        self._stored = {self.assumed, *(node for node in writes if node.varies)}
        self._fused: dict[Node, Node] = {}
        self._users: dict[Node, set[tuple[Any, str]]] = defaultdict(set)
        self._choose(nodes, set(writes))
        # A write must not spoil what a later one reads, so none reads the caller's memory itself.
        self._stored |= {node for node in writes if graph.sources.keys() & self._reads(node.args)}

        stage_of: dict[Node, int] = {}
        self.stages: list[Stage] = []
        self._owners: dict[Task, Node] = {}
        for node in nodes:
            after = (stage_of[arg] + arg.kind.startswith("batch") for arg in node.args)
            stage_of[node] = max(after, default=0)
            self.stages += [Stage() for _ in range(len(self.stages), stage_of[node] + 1)]
            if node in self._stored and node not in self.places:
                stage, tasks = (
                    self.stages[stage_of[node]],
                    self._tasks_of(node, graph.sources.get(node)),
                )
                (stage.each_block if node.varies or "batch" in node.kind else stage.once).extend(
                    tasks
                )
                self._owners |= dict.fromkeys(tasks, node)
        # The last stage decides first whether `assumed` holds, so the rest may write in place.
        last, deciding = self.stages[-1], set(reachable([self.assumed]))
        early = [task for task in last.once if last.each_block or self._owners[task] in deciding]
        decided = set(early)
        self._late = [task for task in last.once if task not in decided]
        self.commits = []  # done last, and only if `assumed` holds
        for node, place in writes.items():
            if node.varies:
                self.stages[stage_of[node]].each_block.append(
                    Task(node, place, [node], kind="scatter")
                )
            elif not self._written_in_place(node, place, graph):
                reads = [node] if node in self._stored else self._reads(node.args)
                self.commits.append(Task(node, place, reads, self._fused.get(node)))
        self._allocate()
        last.once = early
        self.commits[:0] = self._joined(self._late, graph)
        for stage in self.stages:
            stage.once = self._joined(stage.once, graph)

    def _joined(self, tasks: list[Task], graph: Graph) -> list[Task]:
        """Put a run of tasks in one loop if each goes along equally long vectors, as Adam's do."""
        targets = {place.region for _, place in graph.writes}

        def in_step(node: Node, read: Node) -> bool:
            # Any tensor that is not written itself might be a view of one that is.
            apart = read not in graph.sources or graph.sources[read].region in (0, *targets)
            ways = {way for kernel, way in self._users[read] if kernel is node}
            return apart and (not read.shape or (read.shape == node.shape and ways == {"directly"}))

        joined: list[Task] = []
        shape = None  # of the loop that the next task could join
        for task in tasks:
            node = task.node
            plain = self._owners[task] is node and node.kind == "map" and len(node.shape) == 1
            plain = plain and not task.fused and all(in_step(node, read) for read in task.reads)
            if plain and node.shape == shape:
                last = joined.pop()
                task.earlier = [*last.earlier, last.node]
                task.reads = [*dict.fromkeys([*last.reads, last.node, *task.reads])]
            shape = node.shape if plain else None
            joined.append(task)
        return joined

    def _written_in_place(self, write: Node, place: Place, graph: Graph) -> bool:
        """Store a write's value straight at its place, if nothing reads the old value later."""
        node = write if write in self._stored else write.args[0]
        own = [index for index, task in enumerate(self._late) if self._owners[task] is node]
        if not own or self.places[node].region:
            return False
        targets = {target.region for _, target in graph.writes} - {place.region}
        for task in self._late[own[0] :]:
            # Any tensor that is not written itself might be a view of this one.
            for source in (
                read
                for read in task.reads
                if graph.sources.get(read, Place(0, 0, ())).region not in (0, *targets)
            ):
                in_step = all(
                    way == "directly" for kernel, way in self._users[source] if kernel is node
                )
                if (
                    self._owners[task] is not node
                    or graph.sources[source] != place
                    or node.kind != "map"
                    or not in_step
                ):
                    return False
        if (place.strides, place.dtype) != (self.places[node].strides, "float32"):
            return False
        self.places[node] = place
        return True

    def _choose(self, nodes: list[Node], written: set[Node]) -> None:
        """Work back from the results, with each node's users: kernels, and how they read it."""
        users = self._users
        for node in reversed(nodes):
            kernels, ways = {use[0] for use in users[node]}, {use[1] for use in users[node]}
            alone = len(kernels) <= 1 and not ways & {"repeated", "in memory"}
            if node.kind == "reduce" and alone and ways == {"directly"}:
                (kernel,) = kernels
                if isinstance(kernel, Node) and kernel.kind == "map":
                    self._fused.setdefault(kernel, node)
            inline = node.kind in ("view", "literal", "iota") or (
                node.kind in ("map", "take") and alone
            )
            if not (inline or any(self._fused.get(kernel) is node for kernel in kernels)):
                self._stored.add(node)
            own = node in self._stored or node in written
            for index, arg in enumerate(node.args):
                for kernel, way in [(node, "directly")] if own else users[node]:
                    if way == "directly" or (way == "viewed" and node.kind != "reduce"):
                        way = _way(node, arg, way)
                    users[arg].add(((node, index) if node.kind == "concat" else kernel, way))

    def _tasks_of(self, node: Node, source: Place | None) -> list[Task]:
        unit = self.block if node.varies else 1
        place = Place("", 0, contiguous(node.shape, unit), int(node.varies))
        if node.kind == "row_major":
            place = Place("", 0, contiguous(node.shape), math.prod(node.shape))
        self.places[node] = place
        if node.kind == "reshape":
            return []
        if source:
            return [Task(node, source, kind="gather")]
        if node.kind == "concat":
            tasks, start = [], 0
            for part in node.args:
                tasks.append(Task(part, place._replace(offset=start), self._reads((part,))))
                start += part.shape[node.detail] * place.strides[node.detail]
            return tasks
        kind = node.kind if node.kind.startswith(("batch", "row_major", "put")) else "compute"
        return [Task(node, place, self._reads(node.args), self._fused.get(node), kind)]

    def _reads(self, nodes: tuple[Node, ...]) -> list[Node]:
        found, pending = {}, list(nodes)
        while pending:
            if (node := pending.pop()) not in found:
                found[node] = node in self._stored
                pending += () if found[node] else node.args
        return [node for node, stored in found.items() if stored]

    def _allocate(self) -> None:
        """Give each stored node its arena and offset. Within a block, dead values make room."""
        last_use: dict[Node, tuple[Stage, Task]] = {}
        for stage in self.stages:
            for task in stage.each_block:
                last_use |= {_storage(node): (stage, task) for node in task.reads}
        free: dict[int, list[int]] = defaultdict(list)
        for stage in self.stages:
            for task in stage.once + stage.each_block:
                if (node := self._owners.get(task)) and not self.places[node].region:
                    region: int | str = (
                        "private" if node.varies or "batch" in node.kind else "shared"
                    )
                    if node.varies and last_use[node][0] is not stage:
                        region = "kept"
                    size = self._size(node)
                    reuse = node.varies and region == "private" and free[size]
                    offset = free[size].pop() if reuse else self._grow(str(region), size)
                    self.places[node] = self.places[node]._replace(region=region, offset=offset)
                if node and task.kind != "gather":
                    region, offset = self.places[node][:2]
                    task.place = task.place._replace(
                        region=region, offset=offset + task.place.offset
                    )
                for dead in dict.fromkeys(map(_storage, task.reads)):
                    if (
                        dead.varies
                        and last_use[dead][1] is task
                        and self.places[dead].region == "private"
                    ):
                        free[self._size(dead)].append(self.places[dead].offset)
        for node, place in self.places.items():
            if node.kind == "reshape":
                region, offset = self.places[node.args[0]][:2]
                self.places[node] = place._replace(region=region, offset=offset)
            elif node.kind.startswith("batch"):  # read after the merge, which leaves it there
                self.places[node] = place._replace(region="merged")

    def _size(self, node: Node) -> int:
        return math.prod(node.shape) * (self.block if node.varies else 1)

    def _grow(self, region: str, size: int) -> int:
        # A spare line keeps arrays whose size is a power of two out of each other's cache sets.
        offset = self.sizes[region]
        self.sizes[region] += (math.ceil(size / CACHE_LINE) + 1) * CACHE_LINE
        return offset


def _way(user: Node, arg: Node, way: str) -> str:
    """How a kernel reads `arg` through `user`, which it reads in the given way."""
    if user.kind in ("reshape", "take", "row_major", "batch_product", "batch_put"):
        return "in memory"
    if user.kind == "view" and math.prod(user.shape) > math.prod(arg.shape):
        return "repeated"
    if (user.varies or user.kind == "batch_reduce") and not arg.varies:
        return "repeated"
    return way if user.kind == "map" else "viewed"


def _storage(node: Node) -> Node:
    return node.args[0] if node.kind == "reshape" else node
