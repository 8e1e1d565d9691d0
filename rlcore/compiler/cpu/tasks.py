"""The pieces of a schedule. Each task becomes one call of a kernel."""

from dataclasses import dataclass, field

from rlcore.compiler.graph.graph import Place
from rlcore.compiler.graph.nodes import Node


@dataclass(eq=False)
class Task:
    """Store `node` at `place`, from the stored nodes that it `reads`.

    The `kind` chooses among `kernels.KERNELS`. A "gather" copies the other way: it brings a block
    of an input from `place` into the code's own memory.
    """

    node: Node
    place: Place
    reads: list[Node] = field(default_factory=list)
    fused: Node | None = None  # a reduction that is finished off in registers
    kind: str = "compute"  # or "gather", "scatter", or the kind of a node with a kernel of its own
    adds: bool = False  # to what `place` holds already
    earlier: list[Node] = field(default_factory=list)  # those of `reads` that its loop stores first


@dataclass
class Stage:
    """The tasks that can be done before the next total over the batch is needed."""

    once: list[Task] = field(default_factory=list)
    each_block: list[Task] = field(default_factory=list)

    def totals(self) -> list[Task]:
        return [task for task in self.each_block if task.kind.startswith("batch")]
