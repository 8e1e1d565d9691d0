"""The table of lowerings. A lowering is a function that gives an operation's results as nodes:

    @lowers("leaky_relu")
    def leaky_relu(x: Node, negative_slope: Operand) -> Node:
        return where(x > 0, x, x * negative_slope)

It takes the arguments that it needs under PyTorch's names, with `x` for PyTorch's `self`. An
argument that some overloads lack needs a default. A parameter named `context` gets a `Context`.
A reduced axis may be left with a size of 1, and a result need not be cast or broadcast.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from rlcore.compiler.capture.aten import argument_names
from rlcore.compiler.capture.trace import Call, Value
from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.assumptions import Assumptions
from rlcore.compiler.graph.nodes import Node, Operand, expand

F = TypeVar("F", bound=Callable[..., Node | list[Node]])


class Context(NamedTuple):
    """What a lowering may need besides the arguments."""

    call: Call
    rows: Node  # the batch size
    assume: Assumptions  # takes what the code must check as it runs
    saved: dict[Node, Node]  # what an operation keeps for its gradient, under one of its results

    @property
    def out(self) -> Value:
        """The shape, batch axis and type of the first result."""
        return self.call.outputs[0]

    def filled(self, value: Operand) -> Node:
        """`value`, broadcast to the shape of the result."""
        return expand(value, self.out.shape, self.out.axis)

    def recorded(self, name: str) -> Any:
        """An argument as the trace has it, where a tensor is a `Value`, which knows its type."""
        return dict(self.call.arguments)[name]


class Lowering:
    def __init__(self, function: Callable[..., Node | list[Node]], names: tuple[str, ...]) -> None:
        self.function = function
        self.names = names  # of the operations that it serves

    @functools.cached_property
    def parameters(self) -> set[str]:
        """Raises `NameError` for a misspelt one, which would otherwise keep its default."""
        own = set(inspect.signature(self.function).parameters)
        known = {_parameter_for(one) for name in self.names for one in argument_names(name)}
        if unknown := own - known - {"context"}:
            raise NameError(f"PyTorch's {self.names[0]} has no argument named {min(unknown)}.")
        return own

    def lower(self, context: Context, arguments: dict[str, Any]) -> list[Node]:
        offered = {_parameter_for(name): value for name, value in arguments.items()}
        offered["context"] = context
        taken = {name: offered[name] for name in self.parameters if name in offered}
        try:
            results = self.function(**taken)
        except (TypeError, AttributeError, IndexError) as error:  # arguments that it did not expect
            raise Unsupported(f"an unusual form of {context.call.operation}") from error
        return results if isinstance(results, list) else [results]


OPERATIONS: dict[str, Lowering] = {}


def lowers(*names: str) -> Callable[[F], F]:
    """Each name stands for all the overloads of an operation, and for its in-place form."""

    def add(function: F) -> F:
        OPERATIONS.update(dict.fromkeys(names, Lowering(function, names)))
        return function

    return add


def _parameter_for(argument: str) -> str:
    return "x" if argument == "self" else argument
