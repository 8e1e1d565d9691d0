"""Checks that containers and objects still hold what they held, fast enough to do at every call."""

import ctypes
import functools
import gc
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from rlcore.compiler import machine

# For each (function, object, key, result) in a table: function(object, key) == result. The
# functions are from Python's stable C interface. A loop in Python takes four times as long.
_CHECK = """
define i32 @check(ptr %first, ptr %last) {
entry:
  br label %loop
loop:
  %at = phi ptr [%first, %entry], [%next, %more]
  %row = load [4 x ptr], ptr %at
  %function = extractvalue [4 x ptr] %row, 0
  %object = extractvalue [4 x ptr] %row, 1
  %key = extractvalue [4 x ptr] %row, 2
  %expected = extractvalue [4 x ptr] %row, 3
  %found = call ptr %function(ptr %object, ptr %key)
  %same = icmp eq ptr %found, %expected
  br i1 %same, label %more, label %done
more:
  %next = getelementptr [4 x ptr], ptr %at, i64 1
  %again = icmp ult ptr %next, %last
  br i1 %again, label %loop, label %done
done:
  %result = zext i1 %same to i32
  ret i32 %result
}
"""
_ITEM, _LENGTH = (
    ctypes.cast(function, ctypes.c_void_p).value
    for function in (ctypes.pythonapi.PyDict_GetItemWithError, ctypes.pythonapi.PyObject_Size)
)
_COMPARED = (int, float, str, bytes, frozenset, np.generic)  # by value; all else by identity


class Expectations:
    """`expect(read, *arguments)` notes what `read(*arguments)` first gave, and returns that."""

    def __init__(self) -> None:
        self._noted: dict[Any, tuple[Any, tuple[Any, ...], Any]] = {}

    def expect(self, read: Callable[..., Any], *arguments: Any) -> Any:
        if isinstance(arguments[0], types.MappingProxyType):  # a class's attributes
            arguments = (*gc.get_referents(arguments[0]), *arguments[1:])
        note = read, arguments, read(*arguments)
        return self._noted.setdefault((read, *map(id, arguments)), note)[2]

    def checker(self, matters: Callable[[Any, Any], bool]) -> Callable[[], bool]:
        """A function that says whether each value that `matters(read, value)` is still the same."""
        noted = [entry for entry in self._noted.values() if matters(entry[0], entry[2])]
        rows: list[Any] = []
        others: dict[Any, list[Any]] = {}
        for read, (thing, *key), value in noted:
            if read is len:
                rows += [_LENGTH, id(thing), 0, value]
            elif read is operator.getitem and type(thing) is dict:
                rows += [_ITEM, id(thing), id(key[0]), id(value)]
            else:
                others.setdefault((read, isinstance(value, _COMPARED)), []).append(
                    (value, thing, *key)
                )
        table = (ctypes.c_void_p * len(rows))(*rows)
        identical = functools.partial(
            _native()[0], table, ctypes.addressof(table) + ctypes.sizeof(table)
        )
        groups: list[Any] = [
            (*kind, *map(list, zip(*entries, strict=True))) for kind, entries in others.items()
        ]

        def quickly() -> bool:
            for read, by_value, values, *arguments in groups:
                found = map(read, *arguments)
                if not (
                    list(found) == values if by_value else all(map(operator.is_, found, values))
                ):
                    return False
            return not rows or identical()

        def hold() -> bool:
            try:  # an equal number in place of another is no change, but needs a closer look
                return quickly() or all(_same(read(*of), value) for read, of, value in noted)
            except (LookupError, AttributeError, ValueError, RuntimeError, TypeError):
                return False

        return hold


def _same(now: Any, before: Any) -> bool:
    return now is before or (
        isinstance(before, _COMPARED) and type(now) is type(before) and now == before
    )


@functools.cache
def _native() -> tuple[Any, Any]:
    """The function, which keeps the interpreter's lock, and the engine that keeps it alive."""
    engine = machine.load(_CHECK)
    signature = ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
    return signature(engine.get_function_address("check")), engine
