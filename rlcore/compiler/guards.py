"""Notices when Python has changed anything that a recorded function could have read.

A recording freezes Python's values and branches. While it is made, `watching` sees which
code runs. From the function itself and from that code's globals, we follow every attribute whose
name the code mentions or may put together, and every item of a container. Checking all these takes
microseconds.
"""

import collections
import contextlib
import dis
import enum
import functools
import operator
import types
import weakref
from collections.abc import Callable, Iterable, Iterator, MappingView
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from rlcore.compiler.expectations import Expectations

MAX_WATCHED = 20_000  # values; past this, checking would cost what compiling saves
_PLAIN = (int, float, str, bytes, range, slice, type(None), np.generic, enum.Enum, Tensor)
_BUILT_IN = (int, float, Tensor, dict, list, tuple, set, collections.deque, types.FunctionType)
# With these, any number may be read without its name. rlcore uses them only on arguments.
_NAMELESS = {"vars", "__dict__", "globals", "attrgetter", "__getattribute__", "asdict", "astuple"}
_STATEFUL = (Iterator, MappingView, types.MappingProxyType, bytearray, memoryview)
_GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState)
_FIXED = {name for name, value in vars(nn.Module()).items() if isinstance(value, dict | set)}
# A new hook is noticed in one place, and which buffers are saved changes no result.
_IDLE_IF_EMPTY = {name for name in _FIXED if "hook" in name} | {"_non_persistent_buffers_set"}
_FIXED |= {"__dict__", "__name__", "__doc__"}
_REQUIRES_GRAD = operator.attrgetter("requires_grad")
_DESCRIPTIONS = {
    types.MethodType: ("__self__", "__func__"),
    types.FunctionType: ("__closure__", "__defaults__", "__kwdefaults__"),
    types.BuiltinFunctionType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


class Guards:
    """`modal` are the modules whose mode the caller sets before each recording."""

    def __init__(self, function: Any, modal: Iterable[nn.Module] = ()) -> None:
        self.obstacle: str | None = None  # what the function does that cannot be watched
        self._modal = {id(vars(module)) for module in modal}
        self._names = {"__call__"}
        self._texts: set[str] = set()  # the strings that were reached
        self._codes: set[types.CodeType] = set()
        self._seen: dict[int, Any] = {}
        self._spaces: list[Any] = []  # attributes by name, of each object that was reached
        self._slotted: list[Any] = []
        self._expectations = Expectations()
        self._expect = self._expectations.expect
        self._reads_gradients = False
        self._expect(operator.getitem, vars(RemovableHandle), "next_id")  # any new hook moves it
        self._reach(function)

    def check(self, tensors: Iterable[Tensor], learns: bool) -> Callable[[], bool]:
        """A function that says whether all is as it was, and `tensors` still lie where they did."""
        addresses = set()
        for tensor in tensors:
            addresses.add(self._expect(Tensor.data_ptr, tensor))
            if learns and isinstance(tensor, nn.Parameter):
                self._expect(_REQUIRES_GRAD, tensor)
        for item in self._seen.values() if self._reads_gradients else ():
            if isinstance(item, nn.Parameter):
                self._expect(getattr, item, "grad")

        def matters(read: Any, value: Any) -> bool:
            """Replacing a tensor that was not read, or a function not called, changes nothing."""
            if read is Tensor.data_ptr:
                return value in addresses
            return not isinstance(value, types.FunctionType) or value.__code__ in self._codes

        return self._expectations.checker(matters)

    def enter(self, code: types.CodeType, namespace: dict[str, Any] | None) -> None:
        """`code` is about to run. `namespace` has its globals, unless it is a trusted library's."""
        if code in self._codes:
            return
        self._codes.add(code)
        names = {*code.co_names, code.co_name}
        if names & {"getattr", "hasattr", "setattr", "vars", "__dict__"}:
            names |= {constant for constant in code.co_consts if isinstance(constant, str)}
        self._add_names(names)
        if namespace is None:
            return
        self._follow(namespace, namespace.keys() & set(code.co_names))
        if str(namespace.get("__name__")).partition(".")[0] == "rlcore":
            return
        if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
            self.obstacle = f"an import within {code.co_name}()"
        self._reads_gradients |= "grad" in names
        if names & _NAMELESS:
            self.guess_names(code.co_consts)
            for space in [namespace, *self._spaces]:
                self._follow(space, [key for key in space if isinstance(space[key], _PLAIN)])

    def guess_names(self, nearby: Iterable[Any]) -> None:
        """A name that is put together, as f"{kind}_coef" is, holds one of the strings at hand."""
        parts = {
            text for text in (*nearby, *self._texts) if isinstance(text, str) and text.strip("_")
        }
        known = {name for space in self._spaces for name in space if isinstance(name, str)}
        self._add_names(parts | {name for name in known if any(part in name for part in parts)})

    def _add_names(self, names: set[str]) -> None:
        fresh = names - self._names
        self._names |= fresh
        for space in list(self._spaces):
            self._follow(space, space.keys() & fresh)
        for item in list(self._slotted):
            self._follow_slots(item, fresh)

    def _follow(self, container: Any, keys: Iterable[Any]) -> None:
        for key in list(keys):
            if key == "training" and id(container) in self._modal:
                continue
            # Nobody replaces a module's own tables, or an imported package.
            if key not in _FIXED and not isinstance(container[key], types.ModuleType):
                self._expect(operator.getitem, container, key)
            if key not in _IDLE_IF_EMPTY or container[key]:
                self._reach(container[key])

    def _follow_slots(self, item: Any, names: set[str]) -> None:
        for name in names:
            if isinstance(getattr(type(item), name, None), types.MemberDescriptorType) and hasattr(
                item, name
            ):
                self._expect(getattr, item, name)
                self._reach(getattr(item, name))

    def _reach(self, item: Any) -> None:
        if id(item) in self._seen or self.obstacle:
            return
        self._seen[id(item)] = item
        kind = type(item)
        if isinstance(item, _BUILT_IN) and kind.__dictoffset__ and vars(item):
            self._space(vars(item))  # a subclass's attributes, or ones that were stuck on
        if isinstance(item, str):
            self._texts.add(item)
        elif isinstance(item, Tensor):  # a recording sees `x.data`, but not that it came from x
            with contextlib.suppress(RuntimeError, ValueError):  # it has no memory of its own
                self._expect(Tensor.data_ptr, item)
        elif isinstance(item, _PLAIN):
            return
        elif isinstance(item, dict | list | collections.deque | set):
            self._container(item)
        elif isinstance(item, tuple | frozenset):
            for part in item:
                self._reach(part)
        elif isinstance(item, np.ndarray):
            self._expect(np.ndarray.tobytes, item)
            self._limit(item.size // 100)
        elif isinstance(item, weakref.ref):
            self._reach(item())
        elif isinstance(item, types.CellType):
            with contextlib.suppress(ValueError):  # it is still empty
                if not isinstance(item.cell_contents, type):  # as `super()` leaves in a method
                    self._expect(getattr, item, "cell_contents")
                self._reach(item.cell_contents)
        elif kind in _DESCRIPTIONS or hasattr(kind, "__func__"):
            for name in _DESCRIPTIONS.get(kind, ("__self__",)):
                self._reach(getattr(item, name))
        elif isinstance(item, types.ModuleType | type):
            self._definition(item)
        elif hasattr(item, "__dict__") or hasattr(kind, "__slots__"):
            self._instance(item)
        elif _has_hidden_state(item):
            self.obstacle = f"a {kind.__name__}, whose state cannot be watched"

    def _container(self, item: Any) -> None:
        if isinstance(item, set):
            self._expect(frozenset, item)
        elif not self._limit(len(item)):
            self._expect(len, item)
            self._follow(item, item if isinstance(item, dict) else range(len(item)))

    def _definition(self, item: Any) -> None:
        """A module or a class. We take it that nobody patches PyTorch or Python during a run."""
        for part in getattr(item, "__mro__", [item]):
            package = getattr(part, "__module__", part.__name__).partition(".")[0]
            if package not in ("torch", "builtins", "abc", "sys", "types", "typing", "math"):
                self._space(vars(part)) if part is item else self._reach(part)

    def _instance(self, item: Any) -> None:
        if hasattr(item, "__dict__"):
            self._space(vars(item))
        if hasattr(type(item), "__slots__") and not isinstance(item, nn.Module):
            self._slotted.append(item)
            self._follow_slots(item, set(self._names))
        self._reach(type(item))

    def _space(self, space: Any) -> None:
        self._spaces.append(space)
        self._expect(len, space)  # a new attribute may hide one of the class's
        self._follow(space, space.keys() & self._names)

    def _limit(self, count: int) -> bool:
        if count > MAX_WATCHED:
            self.obstacle = f"a container of over {MAX_WATCHED:,} items"
        return count > MAX_WATCHED


def _has_hidden_state(item: Any) -> bool:
    """Of an object that is not written in Python."""
    if isinstance(item, _STATEFUL + _GENERATORS):
        return True
    known = type(item).__module__.partition(".")[0] in ("builtins", "torch", "numpy", "_thread")
    return not (known or hasattr(item, "__get__"))
