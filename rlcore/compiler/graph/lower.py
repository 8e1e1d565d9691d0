"""Turns a trace into a graph, in which nothing changes in place.

Slot 0 holds the scalar inputs and then the constants. Each source has the next slot, and then
each result.
"""

import functools
import math
from types import SimpleNamespace
from typing import Any

from rlcore.compiler.capture.record import ASSUME, Call, Value, is_view, name_of
from rlcore.compiler.capture.trace import Constant, Trace
from rlcore.compiler.cpu.schedule import Graph, Place, contiguous
from rlcore.compiler.graph import graph
from rlcore.compiler.graph.assumptions import Assumptions
from rlcore.compiler.graph.bounds import OF_TYPE
from rlcore.compiler.graph.graph import Node, Unsupported, apply, reachable
from rlcore.compiler.graph.operations import INVERSES, OPERATIONS

_WIDE = ("int32", "int64")


class _Arguments(SimpleNamespace):
    def __getattr__(self, name: str) -> None:
        """Another overload of the operation has this argument."""


@functools.lru_cache(1)  # a trace is lowered to be judged, and again to be compiled
def lower(trace: Trace) -> Graph:
    return _Lowering(trace).graph


class _Lowering:
    def __init__(self, trace: Trace) -> None:
        self.sources: dict[Node, Place] = {}
        self.nodes: dict[int, Node] = {}
        self.views: dict[int, tuple[Call, int]] = {}  # read afresh, as their bases may change
        self.scalars = [s.value.number for s in trace.sources if s.kind == "scalar"]
        self.rows = self._argument(Constant(0))
        self.assume = Assumptions()
        self.traffic = [0, 0]
        for slot, (value, kind, strides, _) in enumerate(trace.sources, 1):
            place = (
                Place(0, self.scalars.index(value.number), ())
                if kind == "scalar"
                else _place(slot, value, strides)
            )
            self.nodes[value.number] = self._source(value, place)
        original = dict(self.nodes)
        for index, call in enumerate(trace.calls):
            try:
                self._call(call)
            except Unsupported as error:
                error.call = index
                raise

        slots = enumerate(trace.results, 1 + len(trace.sources))
        writes = [(self._read(value), _place(slot, value)) for slot, value in slots]
        for value, kind, *_ in trace.sources:
            before, after = original[value.number], self.nodes[value.number]
            if after is not before and kind == "tensor":
                writes.append((after, self.sources[before]))
            elif after is not before and kind != "draw":
                raise Unsupported("changing an input in place")
        writes = [(node, place) for node, place in writes if math.prod(node.shape)]
        for node, place in writes:
            if place.dtype in _WIDE:
                self.assume.exact(node)
        assumed = self.assume.all_hold()
        if any(n.kind == "row_numbers" for n in reachable([assumed, *(n for n, _ in writes)])):
            raise Unsupported("arithmetic on the numbers of the rows")
        each_row, once = self.traffic
        self.graph = Graph(self.sources, writes, assumed, (each_row, once))

    def _source(self, value: Value, place: Place) -> Node:
        if not math.prod(value.shape):
            return graph.expand(0, value.shape, value.axis)
        node = Node("source", (), value.shape, value.axis, varies=value.axis is not None)
        node.bounds = OF_TYPE.get(value.dtype)
        self.sources[node] = place
        return node

    def _call(self, call: Call) -> None:
        name = name_of(call.operation)
        if name == ASSUME:
            self.assume.require(apply("eq", self._arguments(call).self, call.outputs[0]))
        elif is_view(call.operation):
            self.views |= {value.number: (call, i) for i, value in enumerate(call.outputs)}
        else:
            for value in [*_operands(call), *call.outputs]:
                if isinstance(value, Value):
                    self.traffic[value.axis is None] += math.prod(value.shape)
            for value, node in zip(call.outputs, self._results(call), strict=False):
                if value is not None:
                    self._write(value, node)

    def _results(self, call: Call) -> list[Node]:
        name, outputs = name_of(call.operation), call.outputs
        if all(value is None or not math.prod(value.shape) for value in outputs):
            return [value and graph.expand(0, value.shape, value.axis) for value in outputs]
        if name.startswith("bitwise") and outputs[0].dtype != "bool":
            raise Unsupported(f"{name} on integers")
        arguments, computes = self._arguments(call), not is_view(call.operation)
        if computes:
            self._require_exact_operands(call, arguments)
        since = graph.node(0).order
        try:
            results = OPERATIONS[name](arguments)
        except (TypeError, AttributeError, IndexError) as error:  # arguments that it did not expect
            raise Unsupported(f"an unusual form of {call.operation}") from error
        nodes = results if isinstance(results, list) else [results]
        for i, value in enumerate(outputs[: len(nodes)]):
            if value is None:
                continue
            if computes and value.dtype != "float32":
                if value.dtype != "bool":
                    self.assume.exact_steps(nodes[i], since)
                nodes[i] = self.assume.cast(nodes[i], value.dtype)
            nodes[i] = _fitted(nodes[i], value)
        return nodes

    def _require_exact_operands(self, call: Call, arguments: _Arguments) -> None:
        """An integer may round as it is loaded only if PyTorch, too, goes on in float32."""
        results = {value.dtype for value in call.outputs if value}
        if results == {"float32"}:
            return
        tensors = [item for item in _operands(call) if isinstance(item, Value)]
        types = {value.dtype for value in tensors if value.shape} or {v.dtype for v in tensors}
        in_bytes = types - {"bool"} == {"uint8"}  # PyTorch wraps the other operand around first
        for name, given in call.arguments:
            nodes = getattr(arguments, name)
            pairs = zip(given, nodes, strict=True) if type(given) is tuple else [(given, nodes)]
            for item, node in pairs:
                integers = isinstance(item, Value) and item.dtype in _WIDE
                number = isinstance(item, Constant) or item == -1
                if in_bytes and name in ("other", "min", "max") and (integers or number):
                    self.assume.within(node, 0, 255, whole=integers)
                elif integers or (number and results != {"bool"}):
                    self.assume.exact(node, whole=integers)

    def _arguments(self, call: Call) -> _Arguments:
        arguments = {name: self._argument(item) for name, item in call.arguments}
        kinds = {name: _dtype(item) for name, item in call.arguments}
        return _Arguments(
            **arguments,
            kinds=kinds,
            out=call.outputs[0],
            outs=call.outputs,
            rows=self.rows,
            assume=self.assume,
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


def _dtype(item: Any) -> Any:
    return [_dtype(part) for part in item] if type(item) is tuple else getattr(item, "dtype", None)


def _operands(call: Call) -> list[Any]:
    """Its arguments, with those of any list one by one."""
    lists = (item if type(item) is tuple else (item,) for _, item in call.arguments)
    return [item for items in lists for item in items]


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
