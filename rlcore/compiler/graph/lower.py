"""Turns a trace into a graph, in which nothing changes in place."""

import bisect
import functools
import math
from typing import Any

from rlcore.compiler.capture.aten import schema_of
from rlcore.compiler.capture.trace import BATCH_SIZE, BRANCH, Call, Constant, Source, Trace, Value
from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.assumptions import Assumptions
from rlcore.compiler.graph.bounds import OF_TYPE
from rlcore.compiler.graph.graph import NUMBERS, Graph, Place, Traffic, contiguous
from rlcore.compiler.graph.nodes import BETWEEN_ROWS, Node, apply, as_node, expand, reachable
from rlcore.compiler.graph.operations import OPERATIONS, Context, written_through
from rlcore.compiler.graph.primitives import permute, reshape
from rlcore.compiler.graph.row_order import RowOrder

_WIDE = ("int32", "int64")  # these can hold more than float32 does


@functools.lru_cache(1)  # a trace is lowered to be judged, and again to be compiled
def lower(trace: Trace) -> Graph:
    return _Lowering(trace).graph()


class _Lowering:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.sources: dict[Node, Place] = {}
        self.nodes: dict[int, Node] = {}  # what each value holds now, by its number
        self.views: dict[int, tuple[Call, int]] = {}  # read afresh, as their bases may change
        self.scalars = [source.value.number for source in trace.sources if source.kind == "scalar"]
        self.rows = self._argument(BATCH_SIZE)
        self.assume = Assumptions()
        self.row_order = RowOrder()
        self.saved: dict[Node, Node] = {}

    def graph(self) -> Graph:
        for slot, source in enumerate(self.trace.sources, NUMBERS + 1):
            self.nodes[source.value.number] = self._read_source(slot, source)
        original = dict(self.nodes)
        starts = []  # each call's nodes come later in order
        for index, call in enumerate(self.trace.calls):
            starts.append(as_node(0).order)
            try:
                self._call(call)
            except Unsupported as error:
                error.call = index
                raise
        writes = self._writes(original)
        for node, place in writes:
            if place.dtype in _WIDE:
                self.assume.exact(node)
        assumed = self.assume.all_hold([node for node, _ in writes])
        nodes = reachable([assumed, *(node for node, _ in writes)])
        if any(node.kind == "row_numbers" for node in nodes):
            raise Unsupported("arithmetic on the numbers of the rows")
        for node in nodes:
            calls_begun = bisect.bisect(starts, node.order)
            node.call = calls_begun - 1 if calls_begun else None
        return Graph(self.sources, writes, assumed, _traffic(self.trace))

    def _read_source(self, slot: int, source: Source) -> Node:
        value = source.value
        if source.kind == "scalar":
            return self._source(value, Place(NUMBERS, self.scalars.index(value.number), ()))
        if source.kind == "draw" and value.axis:  # `draw` hands it over with the batch in front
            shape, axis = value.shape, value.axis
            stored = value._replace(shape=(shape[axis], *shape[:axis], *shape[axis + 1 :]), axis=0)
            order = [*range(1, axis + 1), 0, *range(axis + 1, len(shape))]
            return permute(self._source(stored, _place(slot, stored)), order)
        return self._source(value, _place(slot, value, source.strides))

    def _source(self, value: Value, place: Place) -> Node:
        if not math.prod(value.shape):
            return _zeros(value)
        node = Node("source", (), value.shape, value.axis, varies=value.axis is not None)
        node.bounds = OF_TYPE.get(value.dtype)
        self.sources[node] = place
        return node

    def _writes(self, original: dict[int, Node]) -> list[tuple[Node, Place]]:
        """The results, and the sources that no longer hold their `original` nodes."""
        for value in self.trace.results:
            self.row_order.require_whole_rows(value)
        slots = enumerate(self.trace.results, NUMBERS + 1 + len(self.trace.sources))
        writes = [(self._read(value), _place(slot, value)) for slot, value in slots]
        for source in self.trace.sources:
            before, after = original[source.value.number], self.nodes[source.value.number]
            if after is before or source.kind in ("draw", "sample"):
                continue
            if source.kind != "tensor":
                raise Unsupported("changing an input in place")
            writes.append((after, self.sources[before]))
        random = [source.kind for source in self.trace.sources if source.kind in ("draw", "sample")]
        if "sample" in random and (len(random) > 1 or len(writes) > len(self.trace.results)):
            # The code runs twice for it, which would repeat those.
            raise Unsupported("a Beta, Dirichlet or Gamma sample besides other draws or changes")
        return [(node, place) for node, place in writes if node.size]

    def _call(self, call: Call) -> None:
        self.row_order.follow(call, _tensor_operands(call))
        if call.name == BRANCH:
            condition, (answer,) = self._arguments(call)["self"], call.outputs
            self.assume.require(apply("eq", condition, answer))
        elif schema_of(call.operation).is_view:
            for index, value in enumerate(call.outputs):
                self.views[value.number] = call, index
        else:
            # A lowering may leave out the last results, which only PyTorch's own kernels read.
            for value, node in zip(call.outputs, self._results(call), strict=False):
                if value is not None:
                    self._write(value, node)

    def _results(self, call: Call) -> list[Node]:
        outputs = call.outputs
        if all(value is None or not math.prod(value.shape) for value in outputs):
            return [value and _zeros(value) for value in outputs]
        if call.name.startswith("bitwise") and outputs[0].dtype != "bool":
            raise Unsupported(f"{call.name} on integers")
        arguments = self._arguments(call)
        computes = not schema_of(call.operation).is_view
        if computes:
            self._require_exact_operands(call, arguments)
        since = as_node(0).order  # each node that the operation makes comes later
        nodes = OPERATIONS[call.name].lower(self._context(call), arguments)
        for index, value in enumerate(outputs[: len(nodes)]):
            if value is None:
                continue
            node = nodes[index]
            if computes and value.dtype != "float32":
                if value.dtype != "bool":
                    self.assume.exact_steps(node, since)
                node = self.assume.cast(node, value.dtype)
            nodes[index] = _fitted(node, value)
        return nodes

    def _require_exact_operands(self, call: Call, arguments: dict[str, Any]) -> None:
        """An integer may round as it is loaded only if PyTorch, too, goes on in float32."""
        result_types = {value.dtype for value in call.outputs if value}
        if result_types == {"float32"}:
            return
        in_bytes = _computes_in_bytes(call)
        for name, given in call.arguments:
            nodes = arguments[name] if type(given) is tuple else [arguments[name]]
            for item, node in zip(_items(given), nodes, strict=True):
                is_integers = isinstance(item, Value) and item.dtype in _WIDE
                is_number = isinstance(item, Constant) or item == -1
                if in_bytes and name in ("other", "min", "max") and (is_integers or is_number):
                    self.assume.within(node, 0, 255, whole=is_integers)
                elif is_integers or (is_number and result_types != {"bool"}):
                    self.assume.exact(node, whole=is_integers)

    def _context(self, call: Call) -> Context:
        return Context(call, self.rows, self.assume, self.saved)

    def _arguments(self, call: Call) -> dict[str, Any]:
        return {name: self._argument(item) for name, item in call.arguments}

    def _argument(self, item: Any) -> Any:
        """`item`, with nodes in place of its values and constants."""
        if isinstance(item, Value):
            return self._read(item)
        if isinstance(item, Constant):
            place = Place(NUMBERS, len(self.scalars) + item.position, ())
            return self._source(Value(0, (), "float32"), place)
        if isinstance(item, tuple):
            return [self._argument(part) for part in item]
        return item

    def _read(self, value: Value) -> Node:
        if value.number in self.views:
            call, index = self.views[value.number]
            return self._results(call)[index]
        return self.nodes.get(value.number) or _zeros(value)

    def _write(self, value: Value, node: Node) -> None:
        """A change to a view is a change to its base."""
        if value.number not in self.views:
            self.nodes[value.number] = node
            return
        call, _ = self.views[value.number]
        _, base = call.arguments[0]
        self._write(base, written_through(call.name, self._arguments(call), node))


def _zeros(value: Value) -> Node:
    return expand(0, value.shape, value.axis)


def _items(argument: Any) -> tuple[Any, ...]:
    return argument if type(argument) is tuple else (argument,)


def _tensor_operands(call: Call) -> list[Value]:
    items = (item for _, argument in call.arguments for item in _items(argument))
    return [item for item in items if isinstance(item, Value)]


def _computes_in_bytes(call: Call) -> bool:
    """Then PyTorch wraps the other operand around first. A scalar gives way to other tensors."""
    tensors = _tensor_operands(call)
    deciding = [value for value in tensors if value.shape] or tensors
    return {value.dtype for value in deciding} - {"bool"} == {"uint8"}


def _traffic(trace: Trace) -> Traffic:
    values = []
    for call in trace.calls:
        if call.name != BRANCH and not schema_of(call.operation).is_view:
            values += [*_tensor_operands(call), *filter(None, call.outputs)]
    return Traffic(
        each_row=sum(math.prod(value.shape) for value in values if value.axis is not None),
        once=sum(math.prod(value.shape) for value in values if value.axis is None),
    )


def _fitted(node: Node, value: Value) -> Node:
    """Drop reduced axes, and refuse a result whose batch axis is not where PyTorch has it."""
    if node.size != math.prod(value.shape) and len(node.shape) <= len(value.shape):
        node = expand(node, value.shape, node.axis and value.axis)
    if node.axis is not None and len(node.shape) == len(value.shape) and node.axis != value.axis:
        raise Unsupported(BETWEEN_ROWS)
    return reshape(node, value.shape, value.axis)


def _place(slot: int, value: Value, strides: tuple[int, ...] = ()) -> Place:
    if value.axis not in (None, 0):
        raise Unsupported("an input or result whose first axis is not the batch")
    row_stride = 0 if value.axis is None else math.prod(value.shape)
    return Place(slot, 0, strides or contiguous(value.shape), row_stride, value.dtype)
