"""Watches all that a recorded function can read of Python's state, or refuses the function.

A recording freezes Python's values and branches. `watching` shows the guards each line before it
runs. They follow its reads from objects that they have reached, and note each value on the way.

`self.a.b` is followed exactly. But once an object has been passed on, it is *loose*: it may be the
`x` of any `f(x).name`, so every name that is read in such a way is watched on it. An object that
was never reached was made by the call itself, out of things that were.
"""

import re
import sys
import types
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from rlcore.compiler.fallback import PASS_IT_IN
from rlcore.compiler.guards import kinds
from rlcore.compiler.guards.expectations import (
    ABSENT,
    Contents,
    Entry,
    Expectation,
    Field,
    Form,
    Names,
    Numbers,
    Reading,
    Settings,
    namespace_of,
)
from rlcore.compiler.guards.refusal import refuse

E = TypeVar("E", bound=Expectation)

MAX_WATCHED = 20_000  # items of a container; past this, checking would cost what compiling saves
_UNKNOWN = object()
_CALLED_NATIVELY = {"forward", "setup_context", "keys"}  # by an autograd function, and by `**`
_GLOBAL_HOOKS = [
    table for name, table in vars(nn.modules.module).items() if name.startswith("_global_")
]


class Guards:
    def __init__(self, device: str) -> None:
        self.place = ""  # of the line that is about to run
        self.interrupted = False  # then they may have reached what they went on to refuse
        self.assignments: dict[str, str] = {}  # for each name, the place where it was last set
        self.expectations: dict[Hashable, Expectation] = {}
        self.storages: set[int] = set()  # the addresses of the memory of the tensors in use
        self._reached: dict[int, object] = {}
        self._loose: set[int] = set()
        self._owners: list[object] = []  # the loose objects and the classes, which have attributes
        self._names = set(_CALLED_NATIVELY)  # those that are watched on all of `_owners`
        self._traced_names: set[str] = set()  # those of them that are not only a library's
        self._functions: dict[types.CodeType, list[types.FunctionType]] = defaultdict(list)
        self._entered: set[types.CodeType] = set()
        self._nested: set[types.CodeType] = set()
        self._label = "PyTorch's settings"  # or the name that was last followed
        self._expect(Settings, torch.device(device).type)
        self._expect(Entry, vars(torch.backends.mha), "_is_fastpath_enabled")
        for table in _GLOBAL_HOOKS:
            self.reach(table)

    def has_reached(self, item: object) -> bool:
        return id(item) in self._reached

    def enter(self, code: types.CodeType) -> bool:
        """`code` is about to run. Returns whether the guards know where it came from."""
        if code not in self._entered:
            self._entered.add(code)
            self._nested.update(c for c in code.co_consts if isinstance(c, types.CodeType))
            if {"__dict__", "__setattr__"} & set(code.co_names):  # as `nn.Module` finds its own
                self.mention(text for text in code.co_consts if isinstance(text, str))
            for constant in code.co_consts:
                self._mention_format_fields(constant)
            for function in list(self._functions.get(code, ())):
                self._watch_function(function)
        return code in self._functions or code in self._nested

    def read_global(self, frame: types.FrameType, name: str) -> object:
        value = self._entry(frame.f_globals, name)
        if value is ABSENT:
            value = frame.f_builtins.get(name)
            self.reach(value)
        return value

    def follow(self, owner: object, names: list[str], escapes: bool = True) -> None:
        """`owner.a.b` is about to be read, for the names a and b."""
        for index, name in enumerate(names):
            if not self.has_reached(owner):
                self.mention(names[index:])
                return
            owner = self._attribute(owner, name)
        if escapes and self.has_reached(owner):
            self.loosen(owner)

    def mention(self, names: Iterable[str], traced: bool = True) -> None:
        """These attributes may be read of any loose object, by `traced` code or by a library."""
        known = self._traced_names if traced else self._names
        fresh = set(names) - known
        if not fresh:
            return
        self._names |= fresh
        if traced:
            self._traced_names |= fresh
        for owner in list(self._owners):
            self._watch_names(owner, fresh)

    def use(self, tensor: Tensor, gradients: bool) -> None:
        """PyTorch is about to be given `tensor`. `gradients` if it matters whether it has any."""
        if not self.has_reached(tensor):
            return
        if tensor.grad_fn or tensor.layout != torch.strided or nn.parameter.is_lazy(tensor):
            refuse("a tensor that is sparse, lazy or part of an earlier graph", "detach it")
        self._label = "Tensor.data"
        self.storages.add(tensor.untyped_storage().data_ptr())
        self._expect(Reading, tensor, Tensor.data_ptr)
        self._label = "Tensor.shape or requires_grad"
        form = self._expect(Form, tensor)
        form.matters |= gradients
        if gradients and tensor.requires_grad:
            self._label = "Tensor.register_hook"
            self._field(tensor, "_backward_hooks")

    def read_gradient(self, tensor: Tensor) -> None:
        if self.has_reached(tensor):
            self._label = "Tensor.grad"
            self._field(tensor, "grad")

    def reach(self, item: Any) -> None:
        """Take in a value that the function may come to hold, if it is of a kind that is known."""
        kind = type(item)
        self._mention_format_fields(item)
        if id(item) in self._reached or item is ABSENT or _is_immutable(kind):
            return
        self._reached[id(item)] = item
        if kind is types.FunctionType:
            self._functions[item.__code__].append(item)
            if item.__code__ in self._entered:
                self._watch_function(item)
        elif kind in kinds.WRAPPERS:
            self._reach_wrapper(item)
        elif kind is types.BuiltinFunctionType:
            self._reach_native_function(item)
        elif kind in kinds.DESCRIPTORS:
            self.reach(item.__objclass__)
        elif kind is weakref.ref:
            self._expect(Reading, item, _referent)
            self.loosen(item())
        elif kind is np.ndarray and not item.dtype.hasobject:
            self._require_small(item.size // 100)
            self._expect(Numbers, item)
        elif kind is types.MappingProxyType:
            self.loosen(kinds.mapping_behind(item))
        elif issubclass(kind, type):
            self._reach_class(item)
        elif kind not in kinds.TENSORS:
            self._reach_instance(item)

    def loosen(self, item: object) -> None:
        self.reach(item)
        if id(item) in self._loose or not self.has_reached(item) or isinstance(item, type):
            return
        self._loose.add(id(item))
        if isinstance(item, types.SimpleNamespace):  # its `==` and its `repr` read everything
            self.loosen(item.__dict__)
        elif not kinds.is_bare(item):
            self._add_owner(item)

    def _mention_format_fields(self, value: object) -> None:
        """`"{0.weight}".format(x)` reads an attribute in C, where no tracer sees it."""
        if type(value) is str and "{" in value:
            for field in re.findall(r"{[^{}]*", value):
                self.mention(re.findall(r"\.([^\W\d]\w*)", field))

    def _reach_wrapper(self, wrapper: object) -> None:
        for name in kinds.WRAPPERS[type(wrapper)]:
            part = getattr(wrapper, name)
            if name == "__self__":  # the method will read it through a variable
                self.reach(part)
            else:
                self.loosen(part)

    def _reach_native_function(self, function: types.BuiltinFunctionType) -> None:
        owner = function.__self__
        if owner is None or isinstance(owner, types.ModuleType):
            kinds.require_pure(function)
        else:
            self.loosen(owner)

    def _reach_class(self, kind: type) -> None:
        if kinds.is_native(kind):
            kinds.require_pure(kind)
        elif not kinds.is_of_a_library(kind):
            self._expect(Field, kind, "__mro__")
            self._add_owner(kind)
            # Python calls special methods without their names.
            for name, value in namespace_of(kind).items():
                if name.startswith("__") and hasattr(type(value), "__get__"):
                    self._entry(kind, name, self.loosen)
            for other in (*kind.__bases__, type(kind)):
                self.reach(other)

    def _reach_instance(self, item: object) -> None:
        kinds.require_open(item)
        kind, label = type(item), self._label
        if not kinds.is_native(kind):
            self._expect(Field, item, "__class__")
            self.reach(kind)
            if kind.__dictoffset__:
                self._expect(Field, item, "__dict__")
        self._label = label
        if isinstance(item, kinds.CONTAINERS):
            self._reach_container(item)
        elif isinstance(item, tuple | frozenset):
            base: Any = tuple if isinstance(item, tuple) else frozenset
            for part in base.__iter__(item):
                self.loosen(part)
        if any(map(kinds.has_untraced_methods, kind.__mro__)):
            self.loosen(item)

    def _reach_container(self, container: Any) -> None:
        self._require_small(len(container))
        contents = self._expect(Contents, container)
        if isinstance(container, dict) and len(container) > 1:
            self._expect(Reading, container, list)
        for item in contents.items:
            self.loosen(item)

    def _watch_function(self, function: types.FunctionType) -> None:
        """Its closure and its defaults become the variables of its frame."""
        self._expect(Field, function, "__code__")
        if function.__code__.co_argcount:
            self._field(function, "__defaults__")
        if function.__code__.co_kwonlyargcount:
            self._field(function, "__kwdefaults__")
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            self._label = name
            contents = self._expect(Field, cell, "cell_contents")
            self.reach(contents.value)

    def _attribute(self, owner: Any, name: str) -> object:
        """Watch each place where Python looks for it. Returns it, if no code has to run for it."""
        kind = type(owner)
        if name == "__dict__":
            self.loosen(namespace_of(owner))
            return namespace_of(owner)
        if name == "__class__":
            self.reach(kind)
            return kind
        is_class = isinstance(owner, type)
        classes = [*owner.__mro__, *kind.__mro__] if is_class else kind.__mro__
        inherited = [
            self._entry(one, name, self.loosen) for one in classes if not kinds.is_of_a_library(one)
        ]
        self._watch_slot(owner, name)
        if is_class or not kind.__dictoffset__:
            return _UNKNOWN
        value = self._entry(owner.__dict__, name)
        is_overridden = any(hasattr(type(one), "__set__") for one in inherited)  # as by a property
        if value is ABSENT or is_overridden:
            return _UNKNOWN
        return value

    def _add_owner(self, owner: object) -> None:
        self._owners.append(owner)
        if _has_a_namespace(owner):
            self._expect(Names, _holder_of_attributes(owner))
        self._watch_names(owner, self._names)

    def _watch_names(self, owner: object, names: set[str]) -> None:
        if owner is torch or owner is np:  # what the libraries read of themselves is trusted
            names = names & self._traced_names
        if _has_a_namespace(owner):
            holder = _holder_of_attributes(owner)
            for name in sorted((namespace_of(holder).keys() & names) - kinds.IDLE_ATTRIBUTES):
                self._entry(holder, name, self.loosen)
        for name in kinds.slots_of(owner) & names:
            self._watch_slot(owner, name)

    def _watch_slot(self, owner: object, name: str) -> None:
        if name in kinds.slots_of(owner):
            self._label = name
            self._field(owner, name)

    def _entry(
        self, holder: object, name: str, take: Callable[[object], None] | None = None
    ) -> object:
        self._label = name
        entry = self._expect(Entry, holder, name)
        (take or self.reach)(entry.value)
        return entry.space.get(name, ABSENT)

    def _field(self, owner: object, name: str) -> object:
        field = self._expect(Field, owner, name)
        self.loosen(field.value)
        return field.value

    def _expect(self, kind: Callable[..., E], target: object, *detail: Hashable) -> E:
        """The expectation `kind(target, *detail)`, which is made when it is first asked for."""
        key = kind, id(target), *detail
        if key not in self.expectations:
            # Python finds an interned name by its address alone.
            detail = tuple(sys.intern(x) if type(x) is str else x for x in detail)
            expectation = kind(target, *detail)
            expectation.name, expectation.place = self._label, self.place
            self.expectations[key] = expectation
        return cast(E, self.expectations[key])

    def _require_small(self, count: int) -> None:
        if count > MAX_WATCHED:
            refuse(
                f"`{self._label}`, which is too large to watch,",
                f"make it a tensor, or {PASS_IT_IN}",
            )


def _is_immutable(kind: type) -> bool:
    """A subclass in Python may add attributes."""
    return issubclass(kind, kinds.IMMUTABLE) and kinds.is_native(kind)


def _has_a_namespace(owner: object) -> bool:
    return isinstance(owner, type) or bool(type(owner).__dictoffset__)


def _holder_of_attributes(owner: object) -> type | dict[str, Any]:
    return owner if isinstance(owner, type) else owner.__dict__


def _referent(reference: weakref.ref[Any]) -> int:
    return id(reference())
