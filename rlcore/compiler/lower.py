"""Turns a trace into a graph, in which nothing changes in place.

Slot 0 holds the scalar inputs and then the constants. Each source has the next slot, and then
each result.
"""

import math
from types import SimpleNamespace
from typing import Any

from rlcore.compiler import graph
from rlcore.compiler.graph import Node, Unsupported, apply
from rlcore.compiler.operations import INVERSES, OPERATIONS
from rlcore.compiler.record import ASSUME, EXACT_INTEGERS, Call, Value, is_view, name_of
from rlcore.compiler.schedule import Graph, Place, contiguous, reachable
from rlcore.compiler.trace import Constant, Trace

# These may be given a number that the type of their result cannot hold.
_CASTING = {
    *("_to_copy", "copy", "fill", "full", "full_like", "new_full", "masked_fill", "scatter"),
    *("add", "sub", "rsub", "mul", "neg", "sum", "cumsum"),
    *("logical_and", "logical_or", "bitwise_or"),
}


class _Arguments(SimpleNamespace):
    def __getattr__(self, name: str) -> None:
        """Another overload of the operation has this argument."""


def lower(trace: Trace) -> Graph:
    return _Lowering(trace).graph


class _Lowering:
    def __init__(self, trace: Trace) -> None:
        self.sources: dict[Node, Place] = {}
        self.nodes: dict[int, Node] = {}
        self.views: dict[int, tuple[Call, int]] = {}  # read afresh, as their bases may change
        self.scalars = [s.value.number for s in trace.sources if s.kind == "scalar"]
        self.rows = self._argument(Constant(0))
        self.assumed = graph.node(1)
        for slot, (value, kind, strides, _) in enumerate(trace.sources, 1):
            place = (
                Place(0, self.scalars.index(value.number), ())
                if kind == "scalar"
                else _place(slot, value, strides)
            )
            self.nodes[value.number] = self._source(value, place)
        original = dict(self.nodes)
        for call in trace.calls:
            self._call(call)

        slots = enumerate(trace.results, 1 + len(trace.sources))
        writes = [(self._read(value), _place(slot, value)) for slot, value in slots]
        for value, kind, *_ in trace.sources:
            if self.nodes[value.number] is not original[value.number]:
                if kind == "tensor":
                    writes.append((self.nodes[value.number], self.sources[original[value.number]]))
                    if value.dtype in ("int32", "int64"):  # a counter may outgrow float32
                        size = graph.reduce("max", apply("abs", writes[-1][0]), None)
                        self.assumed *= graph.reshape(size, (), None) < EXACT_INTEGERS
                elif kind != "draw":
                    raise Unsupported("changing an input in place")
        writes = [(node, place) for node, place in writes if math.prod(node.shape)]
        if any(n.kind == "row_numbers" for n in reachable([self.assumed, *(n for n, _ in writes)])):
            raise Unsupported("arithmetic on the numbers of the rows")
        self.graph = Graph(self.sources, writes, self.assumed)

    def _source(self, value: Value, place: Place) -> Node:
        if not math.prod(value.shape):
            return graph.expand(0, value.shape, value.axis)
        node = Node("source", (), value.shape, value.axis, varies=value.axis is not None)
        self.sources[node] = place
        return node

    def _call(self, call: Call) -> None:
        name = name_of(call.operation)
        if name == ASSUME:
            self.assumed *= apply("eq", self._arguments(call).self, call.outputs[0])
        elif is_view(call.operation):
            self.views |= {value.number: (call, i) for i, value in enumerate(call.outputs)}
        else:
            for value, node in zip(call.outputs, self._results(call), strict=False):
                if value is not None:
                    self._write(value, node)

    def _results(self, call: Call) -> list[Node]:
        name, outputs = name_of(call.operation), call.outputs
        if all(value is None or not math.prod(value.shape) for value in outputs):
            return [value and graph.expand(0, value.shape, value.axis) for value in outputs]
        if name.startswith("bitwise") and outputs[0].dtype != "bool":
            raise Unsupported(f"{name} on integers")
        try:
            results = OPERATIONS[name](self._arguments(call))
        except (TypeError, AttributeError, IndexError) as error:  # arguments that it did not expect
            raise Unsupported(f"an unusual form of {call.operation}") from error
        nodes = results if isinstance(results, list) else [results]
        for i, value in enumerate(outputs[: len(nodes)]):
            if value is None:
                continue
            if name in _CASTING:
                nodes[i] = graph.cast(nodes[i], value.dtype)
            nodes[i] = _fitted(nodes[i], value)
        return nodes

    def _arguments(self, call: Call) -> _Arguments:
        arguments = {name: self._argument(item) for name, item in call.arguments}
        lists = ((name, item) for name, item in call.arguments if isinstance(item, tuple))
        kinds = {name: [getattr(part, "dtype", None) for part in item] for name, item in lists}
        return _Arguments(
            **arguments, kinds=kinds, out=call.outputs[0], outs=call.outputs, rows=self.rows
        )

    def _argument(self, item: Any) -> Any:
        if isinstance(item, Value):
            return self._read(item)
        if isinstance(item, Constant):
            place = Place(0, len(self.scalars) + item.position, ())
            return self._source(Value(0, (), "float32"), place)
        return [self._argument(part) for part in item] if isinstance(item, tuple) else item

    def _read(self, value: Value) -> Node:
        if value.number in self.views:
            call, index = self.views[value.number]
            return self._results(call)[index]
        return self.nodes.get(value.number) or graph.expand(0, value.shape, value.axis)

    def _write(self, value: Value, node: Node) -> None:
        if value.number not in self.views:
            self.nodes[value.number] = node
            return
        call = self.views[value.number][0]
        name, arguments = name_of(call.operation), self._arguments(call)
        if name not in INVERSES:
            raise Unsupported(f"changing a tensor in place through {name}")
        self._write(call.arguments[0][1], INVERSES[name](arguments.self, node, arguments))


def _fitted(node: Node, value: Value) -> Node:
    """Drop reduced axes, and refuse a result whose batch axis is not where PyTorch has it."""
    if math.prod(node.shape) != math.prod(value.shape) and len(node.shape) <= len(value.shape):
        node = graph.expand(node, value.shape, node.axis and value.axis)
    if node.axis is not None and len(node.shape) == len(value.shape) and node.axis != value.axis:
        raise Unsupported("an operation between different rows of the batch")
    return graph.reshape(node, value.shape, value.axis)


def _place(slot: int, value: Value, strides: tuple[int, ...] = ()) -> Place:
    if value.axis not in (None, 0):
        raise Unsupported("an input or result whose first axis is not the batch")
    row_stride = 0 if value.axis is None else math.prod(value.shape)
    return Place(slot, 0, strides or contiguous(value.shape), row_stride, value.dtype)
