"""What compiled code needs to look at Python's objects, each of which it knows by its `id`."""

import ctypes
from typing import Any

from numba import types
from numba.core import cgutils

from rlcore.native.jit import intrinsic

WORD = ctypes.sizeof(ctypes.c_void_p)
_ADDRESS = types.intp

# Functions of Python's C interface, for those that `jit_locked` compiles.
next_item: Any = types.ExternalFunction("PyDict_Next", types.intc(*[_ADDRESS] * 4))
list_item: Any = types.ExternalFunction("PyList_GetItem", _ADDRESS(_ADDRESS, _ADDRESS))
float_value: Any = types.ExternalFunction("PyFloat_AsDouble", types.float64(_ADDRESS))


def _at(context: Any, builder: Any, address: Any, kind: types.Type) -> Any:
    return builder.inttoptr(address, context.get_value_type(kind).as_pointer())


@intrinsic
def word_at(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_at(context, builder, arguments[0], _ADDRESS))

    return _ADDRESS(_ADDRESS), generate


@intrinsic
def set_word(typing_context: Any, address: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], _at(context, builder, arguments[0], _ADDRESS))
        return context.get_dummy_value()

    return types.none(_ADDRESS, _ADDRESS), generate


@intrinsic
def int_at(typing_context: Any, address: Any) -> Any:
    """The C `int` there."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_at(context, builder, arguments[0], types.intc))

    return types.intc(_ADDRESS), generate


@intrinsic
def call_at(typing_context: Any, function: Any, words: Any) -> Any:
    """Call the C function at an address with a tuple of words. It may return less than a word."""
    signature = _ADDRESS(*[_ADDRESS] * len(words))

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        kind = types.ExternalFunctionPointer(signature, get_pointer=int)
        pointer = builder.inttoptr(arguments[0], context.get_function_pointer_type(kind))
        return builder.call(pointer, cgutils.unpack_tuple(builder, arguments[1]))

    return _ADDRESS(_ADDRESS, types.UniTuple(_ADDRESS, len(words))), generate
