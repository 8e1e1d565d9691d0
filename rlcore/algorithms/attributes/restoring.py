"""Brings an algorithm's attributes from what `start` left to what a `Description` recorded."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.algorithms.attributes import kinds, making
from rlcore.algorithms.attributes.origins import Origin, Origins, digest, hook_tables
from rlcore.algorithms.attributes.records import KEPT, Name, Record, Records

_COLLECTIONS = {"tuple": tuple, "frozenset": frozenset, "Size": torch.Size}


class _MissingError(Exception):
    """The record leaves a part to `start`, or names an object that it has not made this time."""


def restore(origins: Origins, records: Records, keys_changed: bool, has_gaps: bool) -> list[str]:
    """Returns the paths of the large arrays that `start` has not made as it did before.

    With `keys_changed`, what training has left alone stays as `start` has now made it.
    With `has_gaps` so do flags, so that the code which they guard can make what is missing.
    """
    restorer = _Restorer(origins, records, keys_changed, has_gaps)
    for name in records:
        if name in origins.by_path:
            restorer.object(name)
    return restorer.differing


class _Restorer:
    def __init__(
        self, origins: Origins, records: Records, keys_changed: bool, has_gaps: bool
    ) -> None:
        self.origins, self.records = origins, records
        self.keys_changed, self.has_gaps = keys_changed, has_gaps
        self.done: dict[Name, Any] = {}
        self.differing: list[str] = []
        # Restoring one object may drop the last reference to another that is still wanted.
        self.made = {path: origin.get() for path, origin in origins.by_path.items()}

    def object(self, name: Name) -> Any:
        """The object of that name, restored."""
        if name not in self.done:
            record = self.records.get(name, {})
            if isinstance(name, int):
                self._make(name, record)
            else:
                self._change(name, record)
        return self.done[name]

    def _make(self, number: int, record: Record) -> None:
        """An object that came after `start`."""
        value = making.make(record["recipe"], self.origins)
        self.done[number] = value  # before its parts, which may refer back to it
        is_blank = record["recipe"][0] == "object"
        kind = kinds.OBJECT if is_blank else kinds.kind_of(value, self.origins.classes)
        if kind and "keys" in record:
            kind.put(value, self._parts(value, kind, record, resets_flags=False))

    def _change(self, path: str, record: Record) -> None:
        """An object that `start` has made again."""
        value = self.made.get(path)
        if value is None:
            raise _MissingError
        self.done[path] = value
        origin = self.origins.by_path[path]
        self._put_contents(value, record, path)
        _remove_hooks(value, origin, record.get("hooks_removed", []))
        if origin.kind and "keys" in record:
            resets_flags = self.has_gaps and origin.kind.has_attributes
            origin.kind.put(value, self._parts(value, origin.kind, record, resets_flags))

    def _parts(
        self, value: Any, kind: kinds.Kind, record: Record, resets_flags: bool
    ) -> kinds.Parts:
        """Those in the record, except that the present one stands in for any that is missing."""
        keys, gone = self._decoded(record["keys"])
        found = _present_parts(value, kind)
        parts = {}
        for key, stored in zip(keys, record["values"], strict=True):
            is_reset = resets_flags and type(stored) is bool
            try:
                parts[key] = self._decoded(KEPT if is_reset else stored)
            except _MissingError:
                if key in found:
                    parts[key] = found[key]
        # `start` may make more than it did, as when a table has a row for each update.
        known = {*keys, *gone}
        return parts | {key: part for key, part in found.items() if key not in known}

    def _decoded(self, stored: Any) -> Any:
        if not isinstance(stored, tuple):
            return stored
        match stored:
            case "object", name:
                return self.object(name)
            case "kept", number if number is not None and not self.keys_changed:
                return number
            case "numpy", array:
                return array[()]
            case "enum", name, value:
                return self.origins.classes.require(name)._value2member_map_[self._decoded(value)]
            case "path", text:
                return Path(text)
            case "bytes", text:
                return text.encode("latin-1")
            case "complex", real, imaginary:
                return complex(real, imaginary)
            case "named", name, items:
                return _named_tuple(self.origins.classes.require(name), map(self._decoded, items))
            case tag, items if tag in _COLLECTIONS:
                return _COLLECTIONS[tag]([self._decoded(item) for item in items])
        raise _MissingError

    @torch.no_grad()
    def _put_contents(self, target: Any, record: Record, path: str) -> None:
        if "grad" in record:
            if target.grad is None:
                target.grad = torch.empty_like(target)
            target.grad.copy_(record["grad"])
        if "digest" not in record or digest(target) == record["digest"]:
            return
        if "data" not in record:
            self.differing.append(path)
            return
        data, first = record["data"], record["first_digest"]
        # A tensor may be a copy of the weights of an agent that `start` is not given again.
        may_be_weights = isinstance(target, Tensor) and data.ndim and data.shape == target.shape
        if self.keys_changed and record["digest"] == first and not may_be_weights:
            return
        if isinstance(target, Tensor) and first and first[0] != data.shape:  # training resized it
            target.data = data.to(target.device)
        common = tuple(slice(min(sizes)) for sizes in zip(data.shape, target.shape, strict=True))
        if isinstance(target, np.ndarray):
            target[common] = data.view(target.dtype)[common]
        else:
            target[common].copy_(data[common])


def _named_tuple(cls: Any, items: Iterable[Any]) -> Any:
    """Without running its own code. Fields that it has gained since take their defaults."""
    values = list(items)
    gained = [name for name in cls._fields[len(values) :] if name in cls._field_defaults]
    return tuple.__new__(cls, [*values, *(cls._field_defaults[name] for name in gained)])


def _present_parts(value: Any, kind: kinds.Kind) -> kinds.Parts:
    try:
        return kind.parts(value)
    except Exception:  # the user's `state_dict`, before there is any state
        return {}


def _remove_hooks(value: Any, origin: Origin, removed: list[int]) -> None:
    for index, (table, key) in enumerate(origin.hooks):
        if index in removed:
            hook_tables(value)[table].pop(key, None)
