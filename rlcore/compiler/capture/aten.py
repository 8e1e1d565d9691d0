"""What PyTorch says of its own operations, which it calls ATen's, such as `aten.add.Tensor`."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import torch
from torch._ops import OpOverload

Operation: TypeAlias = OpOverload
Args = Sequence[Any]
Kwargs = Mapping[str, Any]


class Schema(NamedTuple):
    name: str  # alike for all of an operation's overloads, and for its in-place form
    defaults: dict[str, Any]  # for each argument, in their order
    written: list[str]  # the arguments that it changes
    takes_a_number: frozenset[str]  # the arguments that may be an operand, unlike an axis or a size
    makes_tensors: bool  # or else it returns a view, or an argument that it changed
    is_view: bool
    is_random: bool
    is_composite: bool  # PyTorch itself runs it as other operations

    def named(self, args: Args, kwargs: Kwargs) -> dict[str, Any]:
        """All the arguments of a call, by name."""
        return {**self.defaults, **dict(zip(self.defaults, args, strict=False)), **kwargs}


@functools.cache
def schema_of(operation: Operation) -> Schema:
    arguments, returns = operation._schema.arguments, operation._schema.returns
    has_kernel, keys = operation.has_kernel_for_dispatch_key, torch.DispatchKey
    return Schema(
        name=operation.overloadpacket.__name__.removesuffix("_"),
        defaults={one.name: one.default_value for one in arguments},
        written=[one.name for one in arguments if one.alias_info and one.alias_info.is_write],
        takes_a_number=frozenset(one.name for one in arguments if _is_numeric(str(one.type))),
        makes_tensors=not any(returned.alias_info for returned in returns),
        is_view=operation.is_view or torch.Tag.inplace_view in operation.tags,
        is_random=torch.Tag.nondeterministic_seeded in operation.tags,
        is_composite=has_kernel(keys.CompositeImplicitAutograd) and not has_kernel(keys.CPU),
    )


def argument_names(name: str) -> set[str]:
    """Of all the overloads of the operation with that `Schema.name`."""
    names: set[str] = set()
    for form in (name, f"{name}_"):
        for schema in torch._C._jit_get_schemas_for_operator(f"aten::{form}"):
            names.update(argument.name for argument in schema.arguments)
    return names


def _is_numeric(declared_type: str) -> bool:
    return any(word in declared_type for word in ("Tensor", "number", "float"))
