"""Cuts a graph into tasks, and puts them in order.

Rows are worked through in blocks that stay in cache, with the row as the innermost axis of every
array. A total over the batch ends a stage, because it is known only after the last block. The
caller's tensors are changed last, by the commits, and only if all assumptions hold.
"""

from rlcore.compiler.cpu.fusion import Fusion
from rlcore.compiler.cpu.layout import layout, strides_along
from rlcore.compiler.cpu.memory import allocate
from rlcore.compiler.cpu.tasks import Stage, Task
from rlcore.compiler.graph.graph import NUMBERS, Graph, Place
from rlcore.compiler.graph.nodes import RENAMING, Node, apply, expand, reachable

_HAVE_OWN_KERNELS = ("batch_reduce", "batch_product", "batch_put", "row_major", "row_pairs", "put")


class Schedule:
    def __init__(self, graph: Graph, block: int) -> None:
        self.block = block
        self.assumed = apply("copy", graph.assumed)
        self.places = {node: place for node, place in graph.sources.items() if not node.varies}
        self.stages: list[Stage] = []
        self._sources = graph.sources
        self._written_slots = {place.region for _, place in graph.writes}
        self._owners: dict[Task, Node] = {}  # the node that each stores, or stores a part of

        writes = {apply("copy", node): place for node, place in graph.writes}
        for node, place in writes.items():
            node.varies = bool(place.row_stride)
        nodes = reachable([self.assumed, *writes])
        self.slots_read = {graph.sources[node].region for node in nodes if node in graph.sources}
        self._fusion = self._fuse(nodes, set(writes))
        stage_of = self._add_stages(nodes)

        last = self.stages[-1]
        early, late = self._split_at_the_check(last)
        commits = []
        for node, place in writes.items():
            if node.varies:
                stage_of[node].each_block.append(Task(node, place, [node], kind="scatter"))
            elif not self._write_in_place(node, place, late):
                reads = self._fusion.reads([node])
                commits.append(Task(node, place, reads, self._fusion.fused.get(node)))
        self.sizes = allocate(self.stages, self.places, self._owners, block)  # of the arenas

        last.once = early
        self.commits = [*self._joined(late), *commits]
        for stage in self.stages:
            stage.once = self._joined(stage.once)

    def _fuse(self, nodes: list[Node], writes: set[Node]) -> Fusion:
        results_by_row = {node for node in writes if node.varies}
        fusion = Fusion(nodes, {self.assumed, *results_by_row}, writes)
        # A write must not spoil what a later one reads, so none reads the caller's memory itself.
        fusion.stored |= {node for node in writes if self._sources.keys() & fusion.reads(node.args)}
        return fusion

    def _add_stages(self, nodes: list[Node]) -> dict[Node, Stage]:
        """Put each stored node's tasks in the first stage that can do them, and say which it is."""
        numbers: dict[Node, int] = {}
        for node in nodes:
            ready = [numbers[arg] + 1 if arg.is_total else numbers[arg] for arg in node.args]
            numbers[node] = max(ready, default=0)
            if numbers[node] == len(self.stages):
                self.stages.append(Stage())
            if node in self._fusion.stored and node not in self.places:
                stage, tasks = self.stages[numbers[node]], self._tasks_of(node)
                if node.varies or node.is_total:
                    stage.each_block += tasks
                else:
                    stage.once += tasks
                self._owners |= dict.fromkeys(tasks, node)
        return {node: self.stages[number] for node, number in numbers.items()}

    def _tasks_of(self, node: Node) -> list[Task]:
        place = self.places[node] = layout(node, self.block)
        if node.kind in RENAMING:
            return []
        if node in self._sources:
            return [Task(node, self._sources[node], kind="gather")]
        if node.kind == "concat":
            tasks, start = [], 0
            for part in node.args:
                tasks.append(Task(part, place._replace(offset=start), self._fusion.reads([part])))
                start += part.shape[node.detail] * place.strides[node.detail]
            return tasks
        if node.kind == "fold":
            return self._tasks_of_a_fold(node, place)
        kind = node.kind if node.kind in _HAVE_OWN_KERNELS else "compute"
        reads = self._fusion.reads(node.args)
        return [Task(node, place, reads, self._fusion.fused.get(node), kind)]

    def _tasks_of_a_fold(self, node: Node, place: Place) -> list[Task]:
        """Fill the result, and then compute the argument straight into it."""
        folding, (part,) = node.detail, node.args
        start = sum(read.start * place.strides[read.axis] for read in folding.reads)
        target = place._replace(offset=start, strides=strides_along(folding.reads, place))
        reads, fused = self._fusion.reads([part]), self._fusion.fused.get(node)
        return [
            Task(expand(folding.fill, node.shape, node.axis), place),
            Task(part, target, reads, fused, adds=folding.overlaps),
        ]

    def _split_at_the_check(self, last: Stage) -> tuple[list[Task], list[Task]]:
        """The tasks before the test of `assumed`, and the rest, which may write in place."""
        deciding = set(reachable([self.assumed]))
        early, late = [], []
        for task in last.once:
            if last.each_block or self._owners[task] in deciding:
                early.append(task)
            else:
                late.append(task)
        return early, late

    def _write_in_place(self, write: Node, place: Place, late: list[Task]) -> bool:
        """Store a write's value straight at its place, if nothing reads the old value later."""
        node = write if write in self._fusion.stored else write.args[0]
        own = [index for index, task in enumerate(late) if self._owners[task] is node]
        if not own or self.places[node].region is not None:
            return False
        if (place.strides, place.dtype) != (self.places[node].strides, "float32"):
            return False
        for task in late[own[0] :]:
            for read in filter(self._sources.__contains__, task.reads):
                may_overlap = self._sources[read].region == place.region or self._may_alias(read)
                if may_overlap and not self._reads_before_it_writes(task, node, read, place):
                    return False
        self.places[node] = place
        return True

    def _may_alias(self, node: Node) -> bool:
        """Any tensor of the caller's that is not written itself might be a view of one that is."""
        if node not in self._sources:
            return False
        slot = self._sources[node].region
        return slot != NUMBERS and slot not in self._written_slots

    def _reads_before_it_writes(self, task: Task, node: Node, read: Node, place: Place) -> bool:
        """Whether `task` makes each element of `node` of the one that it replaces at `place`."""
        is_elementwise = self._owners[task] is node and node.kind == "map"
        in_step = self._fusion.ways(node, read) <= {"directly"}
        return is_elementwise and in_step and self._sources[read] == place

    def _joined(self, tasks: list[Task]) -> list[Task]:
        """Put a run of tasks in one loop if each goes along equally long vectors, as Adam's do."""
        joined: list[Task] = []
        shape = None  # of the loop that the next task could join
        for task in tasks:
            can_share = self._can_share_a_loop(task)
            if can_share and task.node.shape == shape:
                last = joined.pop()
                task.earlier = [*last.earlier, last.node]
                task.reads = [*dict.fromkeys([*last.reads, last.node, *task.reads])]
            shape = task.node.shape if can_share else None
            joined.append(task)
        return joined

    def _can_share_a_loop(self, task: Task) -> bool:
        node = task.node
        if self._owners[task] is not node or task.fused:
            return False
        if node.kind != "map" or len(node.shape) != 1:
            return False
        for read in task.reads:
            in_step = read.shape == node.shape and self._fusion.ways(node, read) == {"directly"}
            if self._may_alias(read) or (read.shape and not in_step):
                return False
        return True
