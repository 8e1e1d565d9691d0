"""What Python held when a function was recorded, in parts that can be checked and put back."""

import collections
import contextlib
import gc
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler.guards import layouts
from rlcore.compiler.guards.native_checks import Row, python_api

ABSENT = object()
_COMPARED = (int, float, str, bytes, np.generic)  # by value; all else by identity
# Several times as fast as looking the attribute up. Each gives null for None.
_OF_A_FUNCTION = {
    "__code__": "PyFunction_GetCode",
    "__defaults__": "PyFunction_GetDefaults",
    "__kwdefaults__": "PyFunction_GetKwDefaults",
}


def _address(value: object) -> int:
    return 0 if value is ABSENT else id(value)


def _same(now: object, before: object) -> bool:
    if now is before:
        return True
    return isinstance(before, _COMPARED) and type(now) is type(before) and bool(now == before)


def namespace_of(owner: object) -> dict[str, Any]:
    """The dict of an object's or a class's attributes. `owner` may also be such a dict."""
    if isinstance(owner, type):
        return gc.get_referents(vars(owner))[0]
    return owner if type(owner) is dict else owner.__dict__


class Expectation(ABC):
    """Notes a part of Python's state as it is made."""

    name = ""  # of the variable or attribute, for the log
    place = ""  # where it was first read
    space: dict[Any, Any] | None = None  # it is bound to hold while this dict is not changed

    @abstractmethod
    def holds(self) -> bool: ...

    def restore(self) -> None:  # noqa: B027
        """Undo a change, if it is of a kind that a recorded function can make."""

    def rows(self) -> list[Row] | None:
        """Native checks that suffice to show that it holds, if there are any."""
        return None

    def words(self) -> list[int] | None:
        """The addresses of words in memory, one of which has to change before it can break.

        A word that points at others comes before them. None if there are no such words.
        """
        return None


class Entry(Expectation):
    """One global, or one attribute in an object's or a class's dict. It may be absent."""

    space: dict[str, Any]

    def __init__(self, owner: object, key: str) -> None:
        self.owner, self.key = owner, key
        self.space = namespace_of(owner)
        self.value = self.space.get(key, ABSENT)

    def holds(self) -> bool:
        return _same(self.space.get(self.key, ABSENT), self.value)

    def restore(self) -> None:
        _assign(self.owner, self.key, self.value)

    def rows(self) -> list[Row]:
        lookup = python_api("PyDict_GetItemWithError")
        return [Row(lookup, id(self.space), id(self.key), _address(self.value))]


class Names(Expectation):
    """That an object or a class has gained no attribute, which might hide an inherited one."""

    space: dict[str, Any]

    def __init__(self, owner: object) -> None:
        self.owner, self.space = owner, namespace_of(owner)
        self.keys = set(self.space)

    def holds(self) -> bool:
        self.name = ", ".join(map(str, self.space.keys() - self.keys))
        return not self.name

    def restore(self) -> None:
        for key in self.space.keys() - self.keys:
            _assign(self.owner, key, ABSENT)


def _assign(owner: object, key: str, value: object) -> None:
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

    def __init__(self, owner: object, key: str) -> None:
        self.owner, self.key = owner, key
        self.value = self._read()

    def _read(self) -> object:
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
        if type(self.owner) is FunctionType and self.key in _OF_A_FUNCTION:
            expected = 0 if self.value is None else id(self.value)
            return [Row(python_api(_OF_A_FUNCTION[self.key]), id(self.owner), 0, expected)]
        if self.key == "__class__":
            lookup, key = python_api("PyObject_Type"), 0
        elif self.key == "__dict__":
            lookup, key = python_api("PyObject_GenericGetDict"), 0
        else:
            lookup, key = python_api("PyObject_GenericGetAttr"), id(self.key)
        return [Row(lookup, id(self.owner), key, id(self.value), python_api("Py_DecRef"))]

    def words(self) -> list[int] | None:
        """Only the value itself is kept alive. An equal one could pass its address on to any."""
        return layouts.field_words(self.owner, self.key) if self._read() is self.value else None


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
        """A dict needs none, since the checker takes it as a whole."""
        own = id(self.container)
        if self.base is set and not self.items:
            return [Row(python_api("PySet_Size"), own, 0, 0)]
        if self.base is not list:
            return None
        lookup = python_api("PyList_GetItem")
        items = [Row(lookup, own, index, id(item)) for index, item in enumerate(self.items)]
        return [Row(python_api("PyList_Size"), own, 0, len(items)), *items]


class Numbers(Expectation):
    """The shape, type and values of a NumPy array."""

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.copy = array, array.copy()
        self.value = self._read()

    def _read(self) -> tuple[tuple[int, ...], np.dtype, bytes]:
        return self.array.shape, self.array.dtype, self.array.tobytes()

    def holds(self) -> bool:
        return self._read() == self.value

    def restore(self) -> None:
        self.array.shape = self.copy.shape
        self.array[...] = self.copy


class Form(Expectation):
    """A tensor's shape, strides and type, and once it `matters`, whether it requires a gradient."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self.value = tensor.shape, tensor.stride(), tensor.dtype
        self.requires_grad = tensor.requires_grad
        self.matters = False

    def holds(self) -> bool:
        tensor = self.tensor
        if self.matters and tensor.requires_grad != self.requires_grad:
            return False
        return (tensor.shape, tensor.stride(), tensor.dtype) == self.value

    def restore(self) -> None:
        self.tensor.requires_grad_(self.requires_grad)

    def words(self) -> list[int] | None:
        return layouts.form_words(self.tensor, self.matters)


class Reading(Expectation):
    """That `read(target)` stays equal to what it first gave."""

    def __init__(self, target: Any, read: Callable[[Any], Any]) -> None:
        self.target, self.read = target, read
        self.value = read(target)
        self.space = target if type(target) is dict else None

    def holds(self) -> bool:
        try:
            return bool(self.read(self.target) == self.value)
        except (RuntimeError, ValueError):  # as when tensors are compared
            return False

    def words(self) -> list[int] | None:
        return layouts.data_words(self.target) if self.read is Tensor.data_ptr else None


class Settings(Expectation):
    """Those of PyTorch's settings that change what a function does on a kind of device."""

    GETTERS = (torch.get_default_dtype, torch.is_anomaly_enabled)

    def __init__(self, device: str) -> None:
        self.device = device
        self.casts, self.values = self._read()

    def _read(self) -> tuple[bool, list[object]]:
        return torch.is_autocast_enabled(self.device), [get() for get in self.GETTERS]

    def holds(self) -> bool:
        return self._read() == (self.casts, self.values)

    def rows(self) -> list[Row] | None:
        if self.casts:
            return None
        answers = [*zip(self.GETTERS, self.values, strict=True)]
        answers.append((torch._C._is_any_autocast_enabled, False))  # it takes no device to parse
        call, release = python_api("PyObject_CallNoArgs"), python_api("Py_DecRef")
        return [Row(call, id(get), 0, id(answer), release) for get, answer in answers]


def first_broken(expectations: Iterable[Expectation]) -> Expectation | None:
    for expectation in expectations:
        if not expectation.holds():
            return expectation
    return None
