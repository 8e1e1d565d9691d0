"""What Python held when a function was recorded, in parts that can be checked and put back."""

import collections
import contextlib
import ctypes
import functools
import gc
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

ABSENT = object()
_COMPARED = (int, float, str, bytes, np.generic)  # by value; all else by identity

Row = tuple[int, int, int, int, int]  # function, object, key, expected, and how to release it


@functools.cache
def _c(name: str) -> int:
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0


def _address(value: Any) -> int:
    return 0 if value is ABSENT else id(value)


def _same(now: Any, before: Any) -> bool:
    if now is before:
        return True
    return isinstance(before, _COMPARED) and type(now) is type(before) and bool(now == before)


def namespace_of(owner: Any) -> dict[str, Any]:
    """The dict of an object's or a class's attributes. `owner` may also be such a dict."""
    if isinstance(owner, type):
        return gc.get_referents(vars(owner))[0]
    return owner if type(owner) is dict else owner.__dict__


class Expectation(ABC):
    """Notes a part of Python's state as it is made."""

    name = ""  # of the variable or attribute, for the log
    place = ""  # where it was first read
    space: Any = None  # a dict, if it is bound to hold while that is not changed

    @abstractmethod
    def holds(self) -> bool: ...

    def restore(self) -> None:  # noqa: B027
        """Undo a change, if it is of a kind that a recorded function can make."""

    def rows(self) -> list[Row] | None:
        """Native checks that suffice to show that it holds, if there are any."""
        return None


class Entry(Expectation):
    """One global, or one attribute in an object's or a class's dict. It may be absent."""

    def __init__(self, owner: Any, key: str) -> None:
        self.owner, self.key, self.space = owner, key, namespace_of(owner)
        self.value = self.space.get(key, ABSENT)

    def holds(self) -> bool:
        return _same(self.space.get(self.key, ABSENT), self.value)

    def restore(self) -> None:
        _assign(self.owner, self.key, self.value)

    def rows(self) -> list[Row]:
        lookup = _c("PyDict_GetItemWithError")
        return [(lookup, id(self.space), id(self.key), _address(self.value), 0)]


class Names(Expectation):
    """That an object or a class has gained no attribute, which might hide an inherited one."""

    def __init__(self, owner: Any) -> None:
        self.owner, self.space = owner, namespace_of(owner)
        self.keys = set(self.space)

    def holds(self) -> bool:
        self.name = ", ".join(map(str, self.space.keys() - self.keys))
        return not self.name

    def restore(self) -> None:
        for key in self.space.keys() - self.keys:
            _assign(self.owner, key, ABSENT)

    def rows(self) -> list[Row]:
        return [(_c("PyDict_Size"), id(self.space), 0, len(self.keys), 0)]


def _assign(owner: Any, key: str, value: Any) -> None:
    """Without running the owner's own code. A class must be told, as it caches its attributes."""
    if isinstance(owner, type) and value is ABSENT:
        type.__delattr__(owner, key)
    elif isinstance(owner, type):
        type.__setattr__(owner, key, value)
    elif value is ABSENT:
        del namespace_of(owner)[key]
    else:
        namespace_of(owner)[key] = value


class Field(Expectation):
    """An attribute that lies in no dict: a slot, a cell's contents, or an object's class."""

    def __init__(self, owner: Any, key: str) -> None:
        self.owner, self.key = owner, key
        self.value = self._read()

    def _read(self) -> Any:
        with contextlib.suppress(AttributeError, ValueError):  # the slot or the cell is empty
            return object.__getattribute__(self.owner, self.key)
        return ABSENT

    def holds(self) -> bool:
        return _same(self._read(), self.value)

    def restore(self) -> None:
        if self.value is ABSENT:
            object.__delattr__(self.owner, self.key)
        else:
            object.__setattr__(self.owner, self.key, self.value)

    def rows(self) -> list[Row] | None:
        if self.value is ABSENT:
            return None
        direct = {"__class__": "PyObject_Type", "__dict__": "PyObject_GenericGetDict"}
        if self.key in direct:
            return [(_c(direct[self.key]), id(self.owner), 0, id(self.value), _c("Py_DecRef"))]
        lookup = _c("PyObject_GenericGetAttr")
        return [(lookup, id(self.owner), id(self.key), id(self.value), _c("Py_DecRef"))]


class Contents(Expectation):
    """All that a dict, list, deque or set holds. A `Reading` has to see to a dict's order."""

    def __init__(self, container: Any) -> None:
        self.container = container
        bases = (collections.OrderedDict, dict, list, collections.deque, set)
        self.base: Any = next(base for base in bases if isinstance(container, base))
        self.items = self._read()
        self.space = container if isinstance(container, dict) else None

    def _read(self) -> list[Any]:
        """A dict's keys and values take turns."""
        if isinstance(self.container, dict):
            return [part for pair in self.base.items(self.container) for part in pair]
        return list(self.base.__iter__(self.container))

    def holds(self) -> bool:
        now = self._read()
        return len(now) == len(self.items) and all(map(_same, now, self.items))

    def restore(self) -> None:
        self.base.clear(self.container)
        if isinstance(self.container, dict):
            for key, value in zip(self.items[::2], self.items[1::2], strict=True):
                self.base.__setitem__(self.container, key, value)
        elif self.base is set:
            set.update(self.container, self.items)
        else:
            self.base.extend(self.container, self.items)

    def rows(self) -> list[Row] | None:
        own, items = id(self.container), self.items
        if isinstance(self.container, dict):
            size, lookup = _c("PyDict_Size"), _c("PyDict_GetItemWithError")
            pairs = list(zip(map(id, items[::2]), items[1::2], strict=True))
        elif self.base is list:
            size, lookup = _c("PyList_Size"), _c("PyList_GetItem")
            pairs = list(enumerate(items))
        elif self.base is set and not items:
            size, lookup, pairs = _c("PySet_Size"), 0, []
        else:
            return None
        entries = [(lookup, own, key, id(value), 0) for key, value in pairs]
        return [(size, own, 0, len(pairs), 0), *entries]


class Numbers(Expectation):
    """The shape, type and values of a NumPy array."""

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.copy = array, array.copy()
        self.value = self._read()

    def _read(self) -> Any:
        return self.array.shape, self.array.dtype, self.array.tobytes()

    def holds(self) -> bool:
        return self._read() == self.value

    def restore(self) -> None:
        self.array.shape = self.copy.shape
        self.array[...] = self.copy


class Form(Expectation):
    """A tensor's shape, strides and type, and once it `matters`, whether it requires a gradient."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.value = tensor, (tensor.shape, tensor.stride(), tensor.dtype)
        self.requires_grad, self.matters = tensor.requires_grad, False

    def holds(self) -> bool:
        tensor = self.tensor
        if self.matters and tensor.requires_grad != self.requires_grad:
            return False
        return (tensor.shape, tensor.stride(), tensor.dtype) == self.value

    def restore(self) -> None:
        self.tensor.requires_grad_(self.requires_grad)


class Reading(Expectation):
    """That `read(target)` stays equal to what it first gave."""

    def __init__(self, target: Any, read: Callable[[Any], Any]) -> None:
        self.target, self.read, self.value = target, read, read(target)
        self.space = target if type(target) is dict else None

    def holds(self) -> bool:
        try:
            return bool(self.read(self.target) == self.value)
        except (RuntimeError, ValueError):  # as when tensors are compared
            return False


def first_broken(expectations: Iterable[Expectation]) -> Expectation | None:
    return next((expectation for expectation in expectations if not expectation.holds()), None)
