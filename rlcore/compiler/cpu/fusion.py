"""Decides which nodes are stored. Any other is computed inside the one kernel that uses it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from rlcore.compiler.graph.nodes import RENAMING, Node

# How a kernel reads a node:
#   directly    each element once, at the index of the element that it is computing
#   viewed      each element at most once, at some other index
#   repeated    each element several times, so that computing it there would repeat work
#   in memory   by its address
Way = Literal["directly", "viewed", "repeated", "in memory"]

_COST_NOTHING = ("view", "literal", "iota")
_ELEMENTWISE = ("map", "fold")  # a fold goes through its argument, and not through its result
_READ_MEMORY = (*RENAMING, "take", "row_major", "batch_product", "batch_put")


class Use(NamedTuple):
    kernel: Node | tuple[Node, int]  # the node that it stores, or a concatenation and a part of it
    way: Way


class Fusion:
    """`nodes` has each after its arguments. The `written` ones have kernels, stored or not."""

    def __init__(self, nodes: list[Node], stored: set[Node], written: set[Node]) -> None:
        self.stored = set(stored)
        self.fused: dict[Node, Node] = {}  # for an elementwise kernel, the reduction within it
        self._uses: dict[Node, set[Use]] = defaultdict(set)
        for node in reversed(nodes):  # so that all of a node's uses are known by its turn
            if not self._joins_its_user(node):
                self.stored.add(node)
            self._pass_uses_on(node, has_a_kernel=node in self.stored or node in written)

    def reads(self, nodes: Iterable[Node]) -> list[Node]:
        """The stored nodes from which a kernel would compute these."""
        seen, stored, pending = set(), [], list(nodes)
        while pending:
            node = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            if node in self.stored:
                stored.append(node)
            else:
                pending += node.args
        return stored

    def ways(self, kernel: Node, read: Node) -> set[Way]:
        return {use.way for use in self._uses[read] if use.kernel is kernel}

    def _joins_its_user(self, node: Node) -> bool:
        if node.kind in _COST_NOTHING:
            return True
        kernels = {use.kernel for use in self._uses[node]}
        ways = {use.way for use in self._uses[node]}
        if len(kernels) > 1 or ways & {"repeated", "in memory"}:
            return False
        if node.kind == "reduce" and ways == {"directly"}:
            (kernel,) = kernels
            has_room = kernel not in self.fused
            if isinstance(kernel, Node) and kernel.kind in _ELEMENTWISE and has_room:
                self.fused[kernel] = node
                return True
        return node.kind in ("map", "take")

    def _pass_uses_on(self, node: Node, has_a_kernel: bool) -> None:
        uses = {Use(node, "directly")} if has_a_kernel else self._uses[node]
        for index, arg in enumerate(node.args):
            for use in uses:
                kernel = (node, index) if node.kind == "concat" else use.kernel
                self._uses[arg].add(Use(kernel, _way(node, arg, use.way)))


def _way(user: Node, arg: Node, way: Way) -> Way:
    """How a kernel reads `arg` through `user`, which it reads in the given way."""
    if way in ("repeated", "in memory") or (way == "viewed" and user.kind == "reduce"):
        return way
    if user.kind in _READ_MEMORY:
        return "in memory"
    if user.kind == "view" and user.size > arg.size:
        return "repeated"
    if (user.varies or user.kind == "batch_reduce") and not arg.varies:
        return "repeated"
    return way if user.kind in _ELEMENTWISE else "viewed"
