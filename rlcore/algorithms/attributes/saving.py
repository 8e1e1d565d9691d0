"""Describes an algorithm's attributes as records."""

import enum
from collections.abc import Callable, Collection
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlcore.algorithms.attributes import kinds, making
from rlcore.algorithms.attributes.making import UnsavableError
from rlcore.algorithms.attributes.origins import ROOT, Origin, Origins, digest, hooks_of, part_path
from rlcore.algorithms.attributes.records import KEPT, Record, Records
from rlcore.algorithms.holdings import Holdings

LARGE_BYTES = 1 << 24  # from here, what has not changed is left to `start`, as a data set is


class Description:
    """Of the attributes as they are now, apart from those that are `saved_by_hand`.

    `unsaved` says, by path, what it had to leave out.
    """

    def __init__(
        self, origins: Origins, saved_by_hand: Collection[str], is_secret: Callable[[str], bool]
    ) -> None:
        algorithm = origins.algorithm
        self.records: Records = {}
        self.unsaved: dict[str, str] = {}
        self.has_gaps = False  # whether training has made something that resuming cannot
        self._origins, self._is_secret = origins, is_secret
        # Sorted, as a resumed run may have set them in another order.
        self._attribute_names = sorted(kinds.saved_attributes(algorithm).keys() - saved_by_hand)
        self._saved_elsewhere = origins.weights_saved_elsewhere()
        self._stepped_by_hand = set(map(id, Holdings(algorithm).stepped_by_hand))
        self._visited: set[str] = set()
        self._numbers: dict[int, int] = {}  # of the newer objects, by id
        self._alive: list[Any] = []  # those objects, or their ids could be given out again
        self._visit(origins.model)
        self._visit(origins.by_path[ROOT])

    def _visit(self, origin: Any) -> None:
        """Record what has become of whatever `start` left in one place."""
        if isinstance(origin, list):
            for item in origin:
                self._visit(item)
        if not isinstance(origin, Origin) or origin.path in self._visited:
            return
        self._visited.add(origin.path)
        value = origin.get()
        if origin.kind is None:
            if not (kinds.is_constant(value) or origin.path.startswith(f"{ROOT}.setup.")):
                self.unsaved[origin.path] = type(value).__name__
            return
        try:
            parts = origin.kind.parts(value)
        except Exception as error:  # in the user's `state_dict`, which must not end the run
            self.unsaved[origin.path] = f"its state_dict raised {type(error).__name__}"
            return
        record = self._changes(origin, parts)
        record.update(self._hooks(origin, value))
        if origin.kind in (kinds.TENSOR, kinds.ARRAY):
            record.update(self._contents(origin, value))
        if record:
            self.records[origin.path] = record

    def _changes(self, origin: Origin, parts: kinds.Parts) -> Record:
        assert origin.kind is not None
        gone = [key for key in origin.parts if key not in parts]
        if origin.path == ROOT:
            parts = {name: parts[name] for name in self._attribute_names}
        values: list[Any] = []
        for index, (key, part) in enumerate(parts.items()):
            if key in origin.parts and self._origins.is_as_it_was(part, origin.parts[key]):
                self._visit(origin.parts[key])
                # `start` may have worked it out from weights that it will not be given again.
                values.append(("kept", part) if type(part) is float else KEPT)
            else:
                values.append(self._attempt(part, part_path(origin.path, origin.kind, key, index)))
        if list(parts) == list(origin.parts) and all(value is KEPT for value in values):
            return {}
        if origin.path == ROOT:  # these names are code, even if a secret happens to be part of one
            return {"keys": ("tuple", [("tuple", list(parts)), ("tuple", gone)]), "values": values}
        keys = self._attempt((tuple(parts), tuple(gone)), origin.path)
        return {} if keys is KEPT else {"keys": keys, "values": values}

    def _hooks(self, origin: Origin, value: Any) -> Record:
        hooks = hooks_of(value)
        if not set(hooks) <= set(origin.hooks):
            self._give_up(origin.path, "a hook that was added after start")
        removed = [index for index, hook in enumerate(origin.hooks) if hook not in hooks]
        return {"hooks_removed": removed} if removed else {}

    def _contents(self, origin: Origin, data: Any) -> Record:
        record: Record = {}
        if id(data) in self._stepped_by_hand and data.grad is not None:  # it may be accumulating
            record["grad"] = making.on_cpu(data.grad)
        if id(data) in self._saved_elsewhere:
            return record
        stored = making.on_cpu(data) if isinstance(data, Tensor) else data
        record["digest"] = digest(stored)
        record["first_digest"] = origin.digest
        if stored.nbytes < LARGE_BYTES or record["digest"] != origin.digest:
            record["data"] = stored
        return record

    def _attempt(self, value: Any, path: str) -> Any:
        """The part as it is stored, or `KEPT` if it cannot be."""
        count = len(self._alive)
        try:
            return self._encoded(value)
        except (UnsavableError, RecursionError) as error:
            for partial in self._alive[count:]:
                self.records.pop(self._numbers.pop(id(partial), -1), None)
            if not isinstance(value, kinds.PARTS_OF_THE_RUN):
                self._give_up(path, str(error))
            return KEPT

    def _give_up(self, path: str, what: str) -> None:
        self.unsaved[path] = what
        self.has_gaps = True

    def _encoded(self, value: Any) -> Any:
        if isinstance(value, str) and self._is_secret(value):
            raise UnsavableError("a secret")
        if type(value) in kinds.PLAIN:
            return value
        if isinstance(value, kinds.VALUES):
            return self._tagged(value)
        if origin := self._origins.of(value):
            self._visit(origin)
            return "object", origin.path
        if id(value) not in self._numbers:
            self._add(value)
        return "object", self._numbers[id(value)]

    def _tagged(self, value: Any) -> tuple[Any, ...]:
        cls = type(value)
        if isinstance(value, np.generic):
            return "numpy", np.array(value)
        if isinstance(value, enum.Enum):
            return "enum", making.nameable(cls, self._origins), self._encoded(value.value)
        if isinstance(value, PurePath):
            return "path", self._encoded(str(value))
        if cls is bytes:
            return "bytes", self._encoded(value.decode("latin-1"))
        if cls is complex:
            return "complex", value.real, value.imag
        if cls in (tuple, frozenset, torch.Size):
            return cls.__name__, list(map(self._encoded, value))
        if hasattr(cls, "_fields"):
            return "named", making.nameable(cls, self._origins), list(map(self._encoded, value))
        raise UnsavableError(cls.__name__)

    def _add(self, value: Any) -> None:
        """Record an object that training has made."""
        number = len(self._alive)
        self._numbers[id(value)] = number
        self._alive.append(value)
        recipe, kind = making.recipe_for(value, self._origins)
        parts = kind.parts(value) if kind else {}
        if isinstance(value, nn.Module):
            parts = {key: part for key, part in parts.items() if type(part) in kinds.PLAIN}
        record: Record = {"recipe": recipe}
        if parts:
            record["keys"] = self._encoded((tuple(parts), ()))
            record["values"] = list(map(self._encoded, parts.values()))
        self.records[number] = record
