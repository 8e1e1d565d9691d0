"""Says whether all of a recording's expectations hold, fast enough to ask at every call."""

import collections
import ctypes
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler.guards.expectations import (
    Contents,
    Entry,
    Expectation,
    Form,
    Names,
    Reading,
    first_broken,
)
from rlcore.compiler.guards.native_checks import Row, native_checks, python_api

_WORD = ctypes.sizeof(ctypes.c_void_p)
_ROW_BYTES = len(Row._fields) * _WORD
# Up to Python 3.12, the fourth word of a dict is a version that each change moves (PEP 509).
HAS_VERSIONS = sys.version_info < (3, 13) and _WORD == 8
_VERSION_AT = 3 * _WORD


class Checker:
    """Each quick test can only pass. Where one fails, the expectations behind it decide."""

    def __init__(self, expectations: Iterable[Expectation]) -> None:
        self._all = list(expectations)
        self._check = native_checks().check
        self._dicts, others = _by_whole_dict(self._all)
        # The table starts with a row for each of those dicts.
        rows = [whole.failing_row() for whole in self._dicts]
        self._behind_row: dict[int, Expectation] = {}  # for the rows after them
        self._forms: list[Form] = []
        self._slow: list[Expectation] = []
        readings = collections.defaultdict(list)
        for expectation in others:
            if isinstance(expectation, Form):
                self._forms.append(expectation)
            elif isinstance(expectation, Reading):
                readings[expectation.read].append(expectation)
            elif own_rows := expectation.rows():
                for row in own_rows:
                    self._behind_row[len(rows)] = expectation
                    rows.append(row)
            else:
                self._slow.append(expectation)
        self._readings = [
            (read, [one.target for one in group], [one.value for one in group])
            for read, group in readings.items()
        ]
        self._tensors = tuple(form.tensor for form in self._forms)
        self._same_forms = _forms_test(self._tensors)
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
        if row in self._behind_row:
            return self._behind_row[row].holds()
        renewed = self._dicts[row].renewed_row()
        if renewed is None:
            return False
        self._table[row] = renewed
        return True


class _WholeDict:
    """All the expectations on one dict. One row shows that it is as it was when they last held."""

    def __init__(self, space: dict[Any, Any]) -> None:
        self.space = space
        self.expectations: list[Expectation] = []
        self._alive: object = None  # what the row points at

    def failing_row(self) -> Row:
        """To start with, so that the first check looks at the expectations themselves."""
        return Row(python_api("PyDict_Size"), id(self.space), 0, sys.maxsize)

    def renewed_row(self) -> Row | None:
        """The row for the dict as it is now, or None if an expectation is broken."""
        row, alive = self._by_version() if HAS_VERSIONS else self._by_items()
        if first_broken(self.expectations):
            return None
        self._alive = alive
        return row

    def _by_version(self) -> tuple[Row, object]:
        address = id(self.space) + _VERSION_AT
        version = ctypes.c_uint64.from_address(address).value
        return Row(native_checks().word_at, address, 0, version), None

    def _by_items(self) -> tuple[Row, object]:
        """Every key counts, since a new one may come while an old one goes."""
        reads_all = any(isinstance(one, Contents) for one in self.expectations)
        keys_read = {one.key for one in self.expectations if isinstance(one, Entry)}
        addresses, listed = [python_api("PyDict_Next")], []
        for key, value in dict.items(self.space):
            is_read = reads_all or key in keys_read
            addresses += [id(key), id(value) if is_read else 0]
            listed += [key, value] if is_read else [key]  # so that no other object gets its address
        listing = (ctypes.c_size_t * (len(addresses) + 1))(*addresses)
        own = id(self.space)
        row = Row(native_checks().same_items, own, ctypes.addressof(listing), own)
        return row, (listing, listed)


def _by_whole_dict(expectations: list[Expectation]) -> tuple[list[_WholeDict], list[Expectation]]:
    """The dicts that are watched as a whole, and the expectations that concern none of them."""
    dicts = {
        id(one.space): _WholeDict(one.space)
        for one in expectations
        if isinstance(one, Names | Contents) and one.space is not None
    }
    others = []
    for expectation in expectations:
        if whole := dicts.get(id(expectation.space)):
            whole.expectations.append(expectation)
        else:
            others.append(expectation)
    return list(dicts.values()), others


def _forms_test(tensors: tuple[Tensor, ...]) -> Callable[..., bool]:
    """PyTorch's own test of their shapes, strides, types and `requires_grad`, in one call."""
    guards: Any = torch._C._dynamo.guards
    return guards.TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check
