"""What must hold for a graph to do as PyTorch does. The code checks it all before it writes.

That is each recorded branch, each index's range, and that no integer outgrows float32.
"""

import functools

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.bounds import LARGEST_EXACT
from rlcore.compiler.graph.nodes import Node, Operand, apply, as_node, reachable, where
from rlcore.compiler.graph.primitives import reduce, reshape

_ARITHMETIC = ("add", "sub", "mul", "pow")


class Assumptions:
    def __init__(self) -> None:
        self._conditions: list[Node] = []
        self._if_used: list[tuple[Node, Node]] = []

    def all_hold(self, results: list[Node]) -> Node:
        """`results` are all that the code writes."""
        for node, condition in reversed(self._if_used):  # a later one's may use an earlier node
            if node in reachable([*results, *self._conditions], since=node.order - 1):
                self.require(condition)
        return functools.reduce(Node.__mul__, self._conditions or [as_node(1)])

    def require(self, condition: Node) -> None:
        """Every element of `condition` is true."""
        everywhere = reduce("min", condition, None)
        self._conditions.append(reshape(everywhere, (), None))

    def require_if_used(self, node: Node, condition: Node) -> None:
        """As `require`, unless nothing turns out to depend on `node`."""
        self._if_used.append((node, condition))

    def within(self, value: Operand, low: float, high: float, whole: bool = True) -> Node:
        """Returns the node. If it is `whole`, later checks can rely on this one."""
        x = as_node(value)
        least, greatest = x.bounds or (low - 1, high + 1)
        if least < low or greatest > high:
            self.require((x >= low) * (x <= high))
            if whole:
                x.bounds = max(least, low), min(greatest, high)
        return x

    def exact(self, value: Operand, whole: bool = True) -> Node:
        return self.within(value, -LARGEST_EXACT, LARGEST_EXACT, whole)

    def index(self, index: Node, size: int, from_end: bool = False) -> Node:
        """Positions along an axis of that size. `from_end` lets negative ones count from there."""
        self.within(index, -size if from_end else 0, size - 1)
        if not from_end or (index.bounds and index.bounds[0] >= 0):
            return index
        return where(index < 0, index + size, index)

    def exact_steps(self, result: Node, since: int) -> None:
        """No step towards `result` rounds, of those whose `order` is later than `since`."""
        for step in reachable([result], since):
            if step.kind == "map" and step.detail in _ARITHMETIC:
                self.exact(step, whole=False)
            elif step.kind == "batch_product":
                raise Unsupported("a product of integer matrices over the batch")
            elif _is_sum(step) and not _is_small(step):
                # The sum of the magnitudes bounds every partial sum.
                magnitudes = apply("abs", step.args[0]), *step.args[1:]
                self.exact(Node(step.kind, magnitudes, step.shape, step.axis, step.detail))

    def cast(self, x: Node, dtype: str) -> Node:
        """What a tensor of that type would hold."""
        if dtype == "float32":
            return x
        if dtype == "bool":
            return x if x.bounds == (0, 1) else apply("ne", x, 0)
        if x.bounds is None:
            x = apply("trunc", x)
        low, high = self.exact(x).bounds or (0, 0)
        if dtype == "uint8" and (low < 0 or high > 255):
            x = x - apply("floor", x / 256) * 256
            x.bounds = 0, 255
        return x + 0 if low < 0 else x  # integers have no -0


def _is_sum(node: Node) -> bool:
    if node.kind == "reduce":
        return node.detail.operation == "add"
    if node.kind == "batch_reduce":
        return node.detail == "add"
    return node.kind in ("scan", "put", "batch_put")


def _is_small(node: Node) -> bool:
    return node.bounds is not None and max(map(abs, node.bounds)) <= LARGEST_EXACT
