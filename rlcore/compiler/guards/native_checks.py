"""Machine code that works through tables of checks. A loop in Python takes many times as long."""

import ctypes
import functools
from typing import NamedTuple

import numpy as np

from rlcore.native.jit import jit_locked
from rlcore.native.python import WORD, call_at, next_item, set_word, word_at

# In place of a row's function: that the dict `target` has just the items that are listed at `key`.
SAME_ITEMS = 0
NO_WORD = (0, 1)  # it stands before rows that have to be asked every time
NONE_FAILS = -1


class Row(NamedTuple):
    """The check that `function(target, key) == expected`. Each field is an address or a number."""

    function: int
    target: int
    key: int
    expected: int
    release: int = 0  # the function that gives the result back, if that is a new reference


@functools.cache
def python_api(name: str) -> int:
    """The address of a function of Python's C interface."""
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0


def listing_of(items: list[tuple[int, int]]) -> np.ndarray:
    """For `SAME_ITEMS`, from the address of each key and of its value, or 0 for any value.

    It begins with three words for `PyDict_Next` to write in, and ends with a zero.
    """
    return np.array([0, 0, 0, *(address for item in items for address in item), 0], np.intp)


@jit_locked
def first_failing(words: np.ndarray, spans: np.ndarray, rows: np.ndarray, start: int) -> int:
    """The first of `words` [n, 2], each an address and its contents, that has changed for good.

    A word may change if the `rows` [m, 5] in its span [n, 2] still hold. It is then read anew.
    """
    for index in range(start, len(words)):
        address = words[index, 0]
        found = word_at(address) if address else 0
        if found != words[index, 1]:
            if not _rows_hold(rows, spans[index, 0], spans[index, 1]):
                return index
            if address:
                words[index, 1] = found
    return NONE_FAILS


@jit_locked
def _rows_hold(rows: np.ndarray, first: int, stop: int) -> bool:
    for index in range(first, stop):
        function, target, key, expected, release = rows[index]
        if function == SAME_ITEMS:
            holds = _has_items(target, key)
        else:
            found = call_at(function, (target, key))
            holds = found == expected
            if release:
                call_at(release, (found,))
        if not holds:
            return False
    return stop > first


@jit_locked
def _has_items(space: int, listing: int) -> bool:
    position, key, value = listing, listing + WORD, listing + 2 * WORD
    set_word(position, 0)
    listed = listing + 3 * WORD
    while next_item(space, position, key, value):
        if word_at(key) != word_at(listed):
            return False
        if word_at(listed + WORD) and word_at(value) != word_at(listed + WORD):
            return False
        listed += 2 * WORD
    return word_at(listed) == 0
