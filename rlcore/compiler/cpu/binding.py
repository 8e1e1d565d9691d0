"""Points a program at its inputs and results in machine code, since Python is slow to do so."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rlcore.compiler.invocation import REAL, Array
from rlcore.compiler.variant import UNLIKE
from rlcore.native.jit import entry, jit_locked
from rlcore.native.python import WORD, float_value, int_at, list_item, next_item, set_word, word_at

# In bytes: where any object keeps its class, and where NumPy's C interface has an array's parts.
_CLASS, _DATA, _AXES, _SHAPE, _DTYPE, _FLAGS = (
    object.__basicsize__ + WORD * index for index in (-1, 0, 1, 2, 5, 6)
)
_DENSE = 0x0001 | 0x0100  # among its flags: C-contiguous and aligned
_SCRATCH = 3  # words at the start of an outline, for `next_item` to write in

Fields = Mapping[str, Any]


class Binding:
    """Holds an outline of the `fields` and `terms`: their names, kinds and shapes, but no length.

    `targets` has the address at which a program expects each field's data, or 0 if it reads none.
    The real numbers among the terms go to `numbers`, and the number of rows to `length_at`.
    """

    def __init__(
        self, fields: Fields, terms: Fields, targets: list[int], numbers: Array, length_at: int
    ) -> None:
        outline = [0] * _SCRATCH + [id(Array), len(fields), len(terms), length_at]
        for (name, column), target in zip(fields.items(), targets, strict=True):
            outline += [id(name), id(column.dtype), target, column.ndim, *column.shape[1:]]
        for name, term in terms.items():
            outline += [id(name), id(type(term)), 0 if isinstance(term, REAL) else id(term)]
        # So that no other object gets one of those addresses.
        self._alive = [*fields, *(column.dtype for column in fields.values()), *terms.items()]
        # Called with the `id`s of other fields and terms. Returns their rows, or else `UNLIKE`.
        self.bind = functools.partial(_native_bind(), np.array(outline, np.intp), numbers)


@functools.cache
def pointer() -> Callable[[int, int, int], None]:
    """`point(address, count, id(arrays))` writes where each of a list of arrays has its data."""
    return entry(_point, 0, 0, 0)


@jit_locked
def _point(address: int, count: int, arrays: int) -> None:
    for index in range(count):
        set_word(address + index * WORD, word_at(list_item(arrays, index) + _DATA))


@functools.cache
def _native_bind() -> Callable[[Array, Array, int, int], int]:
    return entry(_bind, np.zeros(2, np.intp), np.zeros(2, np.float32), 0, 0)


@jit_locked
def _bind(outline: Array, numbers: Array, fields: int, terms: int) -> int:
    position = np.intp(outline.ctypes.data)
    key_at, value_at = position + WORD, position + 2 * WORD
    array_class, field_count, term_count, length_at = outline[_SCRATCH : _SCRATCH + 4]
    at, length = _SCRATCH + 4, 0

    set_word(position, 0)
    for index in range(field_count):
        if not next_item(fields, position, key_at, value_at):
            return UNLIKE
        name, dtype, target, axes = outline[at : at + 4]
        column = word_at(value_at)
        if word_at(key_at) != name or word_at(column + _CLASS) != array_class:
            return UNLIKE
        if word_at(column + _DTYPE) != dtype or int_at(column + _AXES) != axes:
            return UNLIKE
        shape = word_at(column + _SHAPE)
        if index and word_at(shape) != length:
            return UNLIKE
        length = word_at(shape)
        for axis in range(1, axes):
            if word_at(shape + axis * WORD) != outline[at + 3 + axis]:
                return UNLIKE
        if target:
            if int_at(column + _FLAGS) & _DENSE != _DENSE:
                return UNLIKE
            set_word(target, word_at(column + _DATA))
        at += 3 + axes
    if next_item(fields, position, key_at, value_at):
        return UNLIKE
    set_word(length_at, length)

    set_word(position, 0)
    reals = 0
    for _ in range(term_count):
        if not next_item(terms, position, key_at, value_at):
            return UNLIKE
        name, kind, setting = outline[at : at + 3]
        term = word_at(value_at)
        if word_at(key_at) != name or word_at(term + _CLASS) != kind:
            return UNLIKE
        if not setting:
            numbers[reals] = float_value(term)
            reals += 1
        elif term != setting:
            return UNLIKE
        at += 3
    return UNLIKE if next_item(terms, position, key_at, value_at) else length
