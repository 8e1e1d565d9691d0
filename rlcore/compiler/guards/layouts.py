"""Finds the words of memory in which Python and PyTorch keep what the guards watch.

Comparing a word takes a fiftieth of the time of asking for an attribute. No layout is assumed: each
is found on a sample, by looking for known values. Where that fails the answer is None, and the
guards ask in the ordinary way.
"""

import ctypes
import functools
import sys
from collections import OrderedDict
from collections.abc import Callable
from types import CellType, FunctionType
from typing import NamedTuple

import torch
from torch import Tensor

from rlcore.native.python import WORD

# Up to Python 3.12, the fourth word of a dict is a version that each change moves (PEP 509).
HAS_VERSIONS = sys.version_info < (3, 13) and WORD == 8
_VERSION_AT = 3 * WORD
_MOST_WORDS = 32  # that are searched, in an object of unknown size
_MOST_AXES = 5  # a tensor with more keeps its shape elsewhere


class _NotFound(Exception):
    pass


class _TensorLayout(NamedTuple):
    """Offsets in bytes. A tensor points at its C++ part, and that at its storage and autograd."""

    part: int  # in the tensor
    storage: int  # these lie in its part
    offset: int
    axes: int
    sizes: int  # the first of each
    strides: int
    dtype: int
    autograd: int
    data: int  # in the storage
    requires_grad: int  # these two lie in autograd's part
    grad_fn: int


def read(address: int) -> int:
    return ctypes.c_ssize_t.from_address(address).value


def dict_words(space: dict[object, object]) -> list[int] | None:
    return [id(space) + _VERSION_AT] if HAS_VERSIONS else None


def field_words(owner: object, key: str) -> list[int] | None:
    """For an attribute that lies in no dict."""
    if key == "__dict__":
        address = _dict_pointer()(owner)
        return [address] if address and read(address) == id(owner.__dict__) else None
    kind, offset = _field_offsets().get(key, ((), 0))
    return [id(owner) + offset] if issubclass(type(owner), kind) else None


def data_words(tensor: Tensor) -> list[int] | None:
    """For the address of a tensor's data."""
    layout = _tensor_layout()
    if layout is None:
        return None
    part = tensor._cdata
    storage = read(part + layout.storage)
    in_part = [part + offset for offset in (layout.storage, layout.offset, layout.dtype)]
    return [id(tensor) + layout.part, *in_part, storage + layout.data] if storage else None


def form_words(tensor: Tensor, with_gradients: bool) -> list[int] | None:
    """For a tensor's shape, strides and type, and perhaps whether it requires a gradient."""
    layout = _tensor_layout()
    if layout is None or tensor.ndim > _MOST_AXES:
        return None
    part = tensor._cdata
    words = [id(tensor) + layout.part, part + layout.axes, part + layout.dtype]
    for axis in range(tensor.ndim):
        words += [part + layout.sizes + axis * WORD, part + layout.strides + axis * WORD]
    if not with_gradients:
        return words
    if tensor._is_view():  # it requires a gradient whenever its base does
        return None
    words.append(part + layout.autograd)
    if autograd := read(part + layout.autograd):
        words += [autograd + layout.requires_grad, autograd + layout.grad_fn]
    return words


@functools.cache
def _dict_pointer() -> Callable[[object], int]:
    signature = ctypes.PYFUNCTYPE(ctypes.c_ssize_t, ctypes.py_object)
    try:
        return signature(("_PyObject_GetDictPtr", ctypes.pythonapi))
    except AttributeError:
        return lambda owner: 0


@functools.cache
def _field_offsets() -> dict[str, tuple[type, int]]:
    """By attribute: the class that has it, and its offset in an instance."""

    def function(first: int = 0, *, second: int = 0) -> None: ...

    tensor = torch.empty(0)
    tensor._backward_hooks = OrderedDict()
    samples: dict[str, tuple[type, object]] = {
        "__class__": (object, function),
        "__mro__": (type, _NotFound),
        "__code__": (FunctionType, function),
        "__defaults__": (FunctionType, function),
        "__kwdefaults__": (FunctionType, function),
        "cell_contents": (CellType, CellType(function)),
        "_backward_hooks": (Tensor, tensor),
    }
    offsets = {}
    for key, (kind, sample) in samples.items():
        words = [read(id(sample) + offset) for offset in range(0, kind.__basicsize__, WORD)]
        if words.count(id(getattr(sample, key))) == 1:
            offsets[key] = kind, words.index(id(getattr(sample, key))) * WORD
    return offsets


@functools.cache
def _tensor_layout() -> _TensorLayout | None:
    try:
        with torch.inference_mode(False), torch.enable_grad():
            return _find_tensor_layout()
    except _NotFound:
        return None


def _find_tensor_layout() -> _TensorLayout:
    sizes, strides, offset = (7, 11, 13, 23, 29), (31, 37, 41, 43, 47), 53
    sample = _floats(10_000).as_strided(sizes, strides, offset)
    part, storage = sample._cdata, sample.untyped_storage()
    first_size, first_stride = _offset_of(sizes[0], part), _offset_of(strides[0], part)
    for start, numbers in ((first_size, sizes), (first_stride, strides)):
        if tuple(read(part + start + axis * WORD) for axis in range(_MOST_AXES)) != numbers:
            raise _NotFound

    def own_part(tensor: Tensor) -> int:
        return tensor._cdata

    def autograd_part(tensor: Tensor) -> int:
        return read(tensor.requires_grad_().requires_grad_(False)._cdata + autograd)

    def retype(tensor: Tensor) -> None:
        tensor.data = tensor.view(torch.int32)

    def derive(tensor: Tensor) -> None:
        tensor.add_(_floats(1).requires_grad_())

    autograd = _offset_moved_by(Tensor.requires_grad_, own_part)
    return _TensorLayout(
        part=_offset_of(part, id(sample)),
        storage=_offset_of(storage._cdata, part),
        offset=_offset_of(offset, part),
        axes=_offset_of(_MOST_AXES, part, start=first_size - WORD),
        sizes=first_size,
        strides=first_stride,
        dtype=_offset_moved_by(retype, own_part, start=first_stride),
        autograd=autograd,
        data=_offset_of(storage.data_ptr(), storage._cdata),
        requires_grad=_offset_moved_by(Tensor.requires_grad_, autograd_part),
        grad_fn=_offset_moved_by(derive, autograd_part),
    )


def _floats(count: int) -> Tensor:
    return torch.zeros(count, dtype=torch.float32, device="cpu")


def _offset_of(word: int, address: int, start: int = 0) -> int:
    for offset in range(start, _MOST_WORDS * WORD, WORD):
        if read(address + offset) == word:
            return offset
    raise _NotFound


def _offset_moved_by(
    change: Callable[[Tensor], object], address_in: Callable[[Tensor], int], start: int = 2 * WORD
) -> int:
    """The first word that `change` alters in some part of a new tensor, past its references."""
    for offset in range(start, _MOST_WORDS * WORD, WORD):
        tensor = _floats(1)
        address = address_in(tensor) + offset
        before = read(address)
        change(tensor)
        if read(address) != before:
            return offset
    raise _NotFound
