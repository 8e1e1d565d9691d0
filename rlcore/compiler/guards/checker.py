"""Says whether all of a recording's expectations hold, fast enough to ask at every call.

There are three ways to tell, each slower than the last: that some words of memory have not changed,
rows of calls into Python's C interface, and the expectations themselves. The first two can only
pass. Where one of them fails, the next decides.
"""

import collections
import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rlcore.compiler.guards import layouts
from rlcore.compiler.guards.expectations import (
    Entry,
    Expectation,
    Names,
    Reading,
    first_broken,
)
from rlcore.compiler.guards.native_checks import (
    NO_WORD,
    NONE_FAILS,
    SAME_ITEMS,
    Row,
    first_failing,
    listing_of,
)
from rlcore.native.jit import entry

Word = tuple[int, int]  # an address, and what it holds


class Checker:
    def __init__(self, expectations: Iterable[Expectation]) -> None:
        self._all = list(expectations)
        self._groups = _grouped(self._all)
        self._first_failing: Callable[[int], int] | None = None  # from a word on, once laid out
        self()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has other addresses."""
        return Checker, (self._all,)

    def __call__(self) -> bool:
        try:
            if self._first_failing is None:
                return self._begin() and self()
            failing = self._first_failing(0)
            if failing == NONE_FAILS and self._is_all_native:
                return True
            if failing != NONE_FAILS and not self._holds_after_all(failing):
                return False
            for read, targets, values in self._readings:
                if list(map(read, targets)) != values:
                    return False
        except (AttributeError, LookupError, RuntimeError, ValueError):  # something has gone
            return False
        return not (self._slow and first_broken(self._slow))

    def broken(self) -> Expectation | None:
        return first_broken(self._all)

    def _begin(self) -> bool:
        if not all(group.renew() for group in self._groups):
            return False
        self._lay_out()
        return True

    def _holds_after_all(self, failing: int) -> bool:
        """An equal number in place of another is no change, and nor is an unread attribute."""
        assert self._first_failing
        is_reshaped = False
        try:
            while failing != NONE_FAILS:
                group = self._behind[failing]
                words, rows = len(group.words), len(group.rows)
                if not group.renew():
                    return False
                if (words, rows) == (len(group.words), len(group.rows)):
                    self._write(group)
                else:
                    is_reshaped = True
                failing = self._first_failing(group.first_word + words)
            return True
        finally:
            if is_reshaped:
                self._lay_out()

    def _lay_out(self) -> None:
        """Put all the words in one table and all the rows in another."""
        words: list[Word] = []
        spans: list[tuple[int, int]] = []
        rows: list[Row] = []
        self._behind: list[_Group] = []  # each word
        for group in self._groups:
            group.first_word, group.first_row = len(words), len(rows)
            self._behind += [group] * len(group.words)
            spans += [(len(rows), len(rows) + len(group.rows))] * len(group.words)
            words += group.words
            rows += group.rows
        self._words = np.array(words, np.intp).reshape(-1, 2)
        self._rows = np.array(rows, np.intp).reshape(-1, len(Row._fields))
        tables = self._words, np.array(spans, np.intp).reshape(-1, 2), self._rows

        readings = collections.defaultdict(list)
        self._slow: list[Expectation] = []
        for group in self._groups:
            for expectation in () if group.words else group.expectations:
                if isinstance(expectation, Reading):
                    readings[expectation.read].append(expectation)
                else:
                    self._slow.append(expectation)
        self._readings = [
            (read, [one.target for one in alike], [one.value for one in alike])
            for read, alike in readings.items()
        ]
        self._is_all_native = not (self._readings or self._slow)
        self._first_failing = functools.partial(_native_check(), *tables)

    def _write(self, group: "_Group") -> None:
        self._words[group.first_word : group.first_word + len(group.words)] = group.words
        if group.rows:
            self._rows[group.first_row : group.first_row + len(group.rows)] = group.rows


class _Group:
    """Expectations that share their quick tests: `words`, and the `rows` behind them, if any."""

    def __init__(self, expectations: list[Expectation]) -> None:
        self.expectations = expectations
        self.words: list[Word] = []
        self.rows: list[Row] = []
        self.first_word = self.first_row = 0  # in the checker's tables
        self._alive: object = None  # what the rows point at

    def renew(self) -> bool:
        """Fit the tests to things as they are now, unless an expectation is broken."""
        words = [(address, layouts.read(address)) for address in self._addresses() or ()]
        rows, alive = self._own_rows()
        if first_broken(self.expectations):
            return False
        self.words = [NO_WORD] if rows and not words else words
        self.rows, self._alive = rows, alive
        return True

    def _addresses(self) -> list[int] | None:
        return self.expectations[0].words()

    def _own_rows(self) -> tuple[list[Row], object]:
        return self.expectations[0].rows() or [], None


class _DictGroup(_Group):
    """All the expectations on one dict."""

    def __init__(self, space: dict[Any, Any]) -> None:
        super().__init__([])
        self.space = space

    def _addresses(self) -> list[int] | None:
        return layouts.dict_words(self.space)

    def _own_rows(self) -> tuple[list[Row], object]:
        entries = [one for one in self.expectations if isinstance(one, Entry)]
        if len(entries) == len(self.expectations):
            return [row for one in entries for row in one.rows()], None

        # Every key counts, since a new one may come while an old one goes.
        reads_all = any(not isinstance(one, Entry | Names) for one in self.expectations)
        keys_read = {one.key for one in entries}
        addresses, listed = [], []
        for key, value in dict.items(self.space):
            is_read = reads_all or key in keys_read
            addresses.append((id(key), id(value) if is_read else 0))
            listed += [key, value] if is_read else [key]  # so that no other object gets its address
        listing = listing_of(addresses)
        return [Row(SAME_ITEMS, id(self.space), listing.ctypes.data, 0)], (listing, listed)


def _grouped(expectations: list[Expectation]) -> list[_Group]:
    groups: dict[int, _Group] = {}
    for expectation in expectations:
        if expectation.space is None:
            groups[id(expectation)] = _Group([expectation])
            continue
        if id(expectation.space) not in groups:
            groups[id(expectation.space)] = _DictGroup(expectation.space)
        groups[id(expectation.space)].expectations.append(expectation)
    return list(groups.values())


@functools.cache
def _native_check() -> Callable[..., int]:
    table = np.zeros((2, 2), np.intp)
    return entry(first_failing, table, table, table, 0)
