"""Says whether all of a recording's expectations hold, fast enough to ask at every call."""

import collections
import ctypes
import functools
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler import machine
from rlcore.compiler.guards.expectations import (
    Contents,
    Expectation,
    Form,
    Names,
    Reading,
    Row,
    first_broken,
)

# Returns the first row of a table for which function(object, key) is not what is expected, or
# `last`. The functions are from Python's C interface. A loop in Python takes four times as long.
_CHECK = """
define ptr @check(ptr %first, ptr %last) {
entry:
  br label %loop
loop:
  %at = phi ptr [%first, %entry], [%next, %more]
  %ended = icmp eq ptr %at, %last
  br i1 %ended, label %done, label %ask
ask:
  %row = load [5 x ptr], ptr %at
  %function = extractvalue [5 x ptr] %row, 0
  %object = extractvalue [5 x ptr] %row, 1
  %key = extractvalue [5 x ptr] %row, 2
  %expected = extractvalue [5 x ptr] %row, 3
  %release = extractvalue [5 x ptr] %row, 4
  %found = call ptr %function(ptr %object, ptr %key)
  %borrowed = icmp eq ptr %release, null
  br i1 %borrowed, label %compare, label %give_back
give_back:
  call void %release(ptr %found)
  br label %compare
compare:
  %same = icmp eq ptr %found, %expected
  br i1 %same, label %more, label %done
more:
  %next = getelementptr [5 x ptr], ptr %at, i64 1
  br label %loop
done:
  ret ptr %at
}

define ptr @word_at(ptr %address, ptr %unused) {
  %word = load ptr, ptr %address
  ret ptr %word
}
"""
_WORD = ctypes.sizeof(ctypes.c_void_p)
_ROW_BYTES, _EXPECTED = 5 * _WORD, 3
# Up to Python 3.12, the fourth word of a dict is a version that each change moves (PEP 509).
_HAS_VERSIONS, _VERSION_AT = sys.version_info < (3, 13) and _WORD == 8, 3 * _WORD


class Checker:
    """Each quick test can only pass. Where one fails, the expectations behind it decide."""

    def __init__(self, expectations: Iterable[Expectation]) -> None:
        self._all = list(expectations)
        self._check, word_at, _ = _native()
        self._forms = [one for one in self._all if isinstance(one, Form)]
        self._tensors = tuple(form.tensor for form in self._forms)
        self._same_forms = _forms_test(self._tensors)

        by_dict, others = _grouped(one for one in self._all if not isinstance(one, Form))
        rows: list[Row] = [
            (word_at, id(group[0].space) + _VERSION_AT, 0, 0, 0) for group in by_dict
        ]
        self._behind = list(by_dict)  # each row
        self._versions = len(rows)
        self._slow: list[Expectation] = []
        readings = collections.defaultdict(list)
        for expectation in others:
            if isinstance(expectation, Reading):
                readings[expectation.read].append(expectation)
            elif own_rows := expectation.rows():
                rows += own_rows
                self._behind += [[expectation]] * len(own_rows)
            else:
                self._slow.append(expectation)
        self._readings = [
            (read, [one.target for one in group], [one.value for one in group])
            for read, group in readings.items()
        ]
        self._table = np.array(rows, np.uintp)
        self._first = self._table.ctypes.data
        self._last = self._first + self._table.nbytes

    def __call__(self) -> bool:
        try:
            at = self._check(self._first, self._last)
            while at != self._last:
                if not self._holds_after_all((at - self._first) // _ROW_BYTES):
                    return False
                at = self._check(at + _ROW_BYTES, self._last)
            for read, targets, values in self._readings:
                if list(map(read, targets)) != values:
                    return False
        except (AttributeError, LookupError, RuntimeError, ValueError):  # something has gone
            return False
        if not self._same_forms(*self._tensors) and first_broken(self._forms):
            return False
        return not (self._slow and first_broken(self._slow))

    def broken(self) -> Expectation | None:
        return first_broken(self._all)

    def _holds_after_all(self, row: int) -> bool:
        """An equal number in place of another is no change, and nor is an unread attribute."""
        if row >= self._versions:
            return not first_broken(self._behind[row])
        version = ctypes.c_uint64.from_address(int(self._table[row, 1])).value
        if first_broken(self._behind[row]):
            return False
        self._table[row, _EXPECTED] = version
        return True


def _grouped(
    expectations: Iterable[Expectation],
) -> tuple[list[list[Expectation]], list[Expectation]]:
    """Those on each dict that is watched as a whole, and all others."""
    others = list(expectations)
    if not _HAS_VERSIONS:
        return [], others
    whole = [one for one in others if isinstance(one, Names | Contents) and one.space is not None]
    groups: dict[int, list[Expectation]] = {id(one.space): [] for one in whole}
    for expectation in others:
        groups.get(id(expectation.space), []).append(expectation)
    return list(groups.values()), [one for one in others if id(one.space) not in groups]


def _forms_test(tensors: tuple[Tensor, ...]) -> Any:
    """PyTorch's own test of their shapes, strides, types and `requires_grad`, in one call."""
    guards: Any = torch._C._dynamo.guards
    return guards.TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check


@functools.cache
def _native() -> tuple[Any, int, Any]:
    """The check, which keeps the interpreter's lock, `word_at`, and what keeps them alive."""
    engine = machine.load(_CHECK)
    signature = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t, ctypes.c_size_t)
    check = signature(engine.get_function_address("check"))
    return check, engine.get_function_address("word_at"), engine
