"""The values that the guards can watch in full, and the native code that is known to be pure.

Whatever is not listed here is refused.
"""

import abc
import builtins
import collections
import functools
import gc
import re
import types
import typing
from typing import Any

import numpy as np
import torch

from rlcore.compiler.fallback import DRAW_IN_PYTORCH, PASS_IT_IN, RETURN_IT
from rlcore.compiler.guards.refusal import refuse

_SLOT = types.MemberDescriptorType
_NUMPY_FUNCTION = type(np.sum)
_NAMED_TUPLE_FIELD = type(vars(collections.namedtuple("_", "field"))["field"])
# Nothing in these can change.
IMMUTABLE = (
    *(bool, int, float, complex, str, bytes, range, slice, type(None), type(...)),
    *(type(NotImplemented), re.Pattern, types.GenericAlias, types.UnionType),
    *(np.number, np.bool_, np.str_, np.dtype, np.finfo, np.iinfo),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format, torch.finfo, torch.iinfo),
    *(np.ufunc, _NUMPY_FUNCTION, _NAMED_TUPLE_FIELD),
)
CONTAINERS = (dict, list, set, collections.deque)
TENSORS = (torch.Tensor, torch.nn.Parameter)
# These change no result: what a class says of itself, and which of a module's buffers are saved.
IDLE_ATTRIBUTES = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__name__", "__annotations__"),
    "_non_persistent_buffers_set",
}
# These matter only to a module that is called. Its other tables of hooks change along with them.
HOOK_TABLES = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
DESCRIPTORS = (
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType),
    *(types.GetSetDescriptorType, types.MemberDescriptorType),
)
# Wrappers, and the attributes that hold what they wrap.
WRAPPERS = {
    types.MethodType: ("__self__", "__func__"),
    types.MethodWrapperType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}
# An instance of a class on these bases holds nothing but its items and its attributes.
_OPEN_BASES = {
    *(object, type, int, float, str, tuple, frozenset, torch.Size, typing.Generic, *CONTAINERS),
    *(collections.OrderedDict, collections.defaultdict, types.SimpleNamespace, types.ModuleType),
}
_PURE_MODULES = {
    *("builtins", "math", "cmath", "_operator", "_functools", "functools", "itertools", "types"),
    *("collections", "_collections", "_bisect", "_heapq", "_abc", "typing", "weakref"),
    *("torch._C._nn", "torch._C._linalg", "torch._C._special", "torch._C._fft"),
    *("numpy", "numpy._core.multiarray", "numpy._core._multiarray_umath"),
}
_IMPURE = {
    *(print, open, input, eval, exec, compile, breakpoint, globals, locals, dir, __import__),
    *(getattr, hasattr, setattr, delattr, vars),  # under other names, which `watching` cannot see
    *(np.fromfile, torch.Generator),
}
_PURE_IN_PYTORCH = {torch.is_grad_enabled, torch.get_default_dtype, torch.is_autocast_enabled}
# The parts of the libraries that may be called: they read only their arguments.
_TRUSTED_MODULES = re.compile(
    r"torch(\.(nn|distributions|autograd|amp|functional|overrides|_tensor|_VF|_jit_internal"
    r"|utils\._contextlib|utils\._pytree|_library\.simple_registry)(\..*)?)?"
    r"|numpy\.(_core|linalg|lib(?!\._npyio))(\..*)?"
    r"|contextlib|abc"
)
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8  # among a class's `__flags__`


def is_native(kind: type) -> bool:
    """Whether the class is written in another language than Python."""
    if kind.__flags__ & _IMMUTABLE_TYPE or not kind.__flags__ & _HEAP_TYPE:
        return True
    return getattr(vars(kind).get("__new__"), "__self__", None) is kind


def is_of_a_library(kind: type) -> bool:
    """Such a class is taken to stay as it is."""
    return is_native(kind) or is_trusted(str(kind.__module__))


@functools.cache
def is_trusted(module: str) -> bool:
    return bool(_TRUSTED_MODULES.fullmatch(module))


def require_open(item: object) -> None:
    """Refuse an object that may hold more than its items and attributes."""
    for kind in type(item).__mro__:
        if is_native(kind) and kind not in _OPEN_BASES:
            advice = advice_on(f"{kind.__module__}.{kind.__name__}")
            refuse(f"a {type(item).__name__}, whose state cannot be watched,", advice)


def require_pure(native: Any) -> None:
    """Refuse a function or class that may depend on more than its arguments, or change more."""
    module, name = native.__module__ or "", native.__name__
    if isinstance(native, type):
        pure = module in _PURE_MODULES or module in ("torch", "torch._C")
    else:
        operation = getattr(torch._C._VariableFunctions, name, None)
        pure = module in _PURE_MODULES or native is operation or native in _PURE_IN_PYTORCH
    if not pure or native in _IMPURE:
        known_as = name if hasattr(builtins, name) else f"{module}.{name}"
        refuse(f"a use of {known_as}", advice_on(f"{module}.{name}"))


def advice_on(culprit: str) -> str:
    """What to write in place of the function, class or module of that name."""
    if "random" in culprit or culprit.endswith("_C.Generator"):
        return DRAW_IN_PYTORCH
    if culprit.endswith((".print", ".open")) or culprit.startswith("_io."):
        return RETURN_IT
    return PASS_IT_IN


def has_untraced_methods(kind: type) -> bool:
    """Of a library's class in Python, such as `nn.Module`, whose reads are known only by name."""
    return not is_native(kind) and is_of_a_library(kind) and kind not in (abc.ABC, typing.Generic)


def is_bare(item: object) -> bool:
    """Whether an object has no attributes of its own, and no inherited ones to hide."""
    if is_native(type(item)) or type(item) in TENSORS:
        return not (type(item).__dictoffset__ and item.__dict__)
    return False


def slots_of(item: object) -> frozenset[str]:
    kind: Any = type(item)
    return _slots_of_class(kind)


@functools.lru_cache(1024)
def _slots_of_class(kind: type) -> frozenset[str]:
    slots = set()
    for base in kind.__mro__:
        if not is_native(base):
            slots |= {name for name, x in vars(base).items() if type(x) is _SLOT}
    return frozenset(slots)


def mapping_behind(proxy: types.MappingProxyType[Any, Any]) -> object:
    return gc.get_referents(proxy)[0]
